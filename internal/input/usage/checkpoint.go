package usage

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/api/v1alpha1"
)

const (
	checkpointVersion = "1"
	keyVersion        = "version"
	keyStatistics     = "statistics.json.gz"
	// maxCheckpointText is several times what the most nodes with the longest names take.
	maxCheckpointText = 32 << 20
	// maxNumber is above any sum of squares, and keeps products finite.
	maxNumber = 1e100
)

// CheckpointName returns the name of the ConfigMap that holds the feed's statistics.
func (f *Feed) CheckpointName() string {
	source := f.Source
	if source == Auto {
		source = MetricsAPI
	}
	return fmt.Sprintf("berth-usage-%s-%.0fs", source, f.Window.Seconds())
}

// Checkpoint returns the statistics as a ConfigMap. They have a few numbers for each
// node and none for a pod, so that the largest cluster stays under the limit of 1 MiB.
func (s *Statistics) Checkpoint(namespace, name string) (*corev1.ConfigMap, error) {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	if err := errors.Join(json.MarshalWrite(zipped, s, json.Deterministic(true)), zipped.Close()); err != nil {
		return nil, err
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.LabelCheckpoint: "usage"}},
		Data:       map[string]string{keyVersion: checkpointVersion},
		BinaryData: map[string][]byte{keyStatistics: data.Bytes()},
	}, nil
}

// ReadCheckpoint is the opposite of Checkpoint.
func ReadCheckpoint(checkpoint *corev1.ConfigMap) (*Statistics, error) {
	if version := checkpoint.Data[keyVersion]; version != checkpointVersion {
		return nil, fmt.Errorf("it has version %.20q, and this berth reads version %s", version, checkpointVersion)
	}
	s := &Statistics{}
	zipped, err := gzip.NewReader(bytes.NewReader(checkpoint.BinaryData[keyStatistics]))
	if err == nil {
		err = json.UnmarshalRead(io.LimitReader(zipped, maxCheckpointText), s, json.WithUnmarshalers(json.UnmarshalFromFunc(readNumber)))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", keyStatistics, err)
	}
	return s, nil
}

func readNumber(from *jsontext.Decoder, number *float64) error {
	text, err := from.ReadValue()
	if err == nil {
		err = json.Unmarshal(text, number)
	}
	if err == nil && (*number < 0 || *number > maxNumber) {
		return errors.New("a figure is out of range")
	}
	return err
}
