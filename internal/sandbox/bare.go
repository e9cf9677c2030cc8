package sandbox

import (
	"fmt"
	"os"
)

// StartBare returns a cluster of only an API server: no controller or kubelet acts on its objects.
func StartBare() (_ *Sandbox, err error) {
	s := &Sandbox{}
	if s.dir, err = os.MkdirTemp("", "berth-sandbox-"); err != nil {
		return nil, err
	}
	s.stops = append(s.stops, func() { _ = os.RemoveAll(s.dir) })
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	etcd, err := s.startEtcd()
	if err != nil {
		return nil, fmt.Errorf("starting etcd: %w", err)
	}
	if err := s.startAPIServer(etcd); err != nil {
		return nil, fmt.Errorf("starting the API server: %w", err)
	}
	return s, nil
}
