// Package overload judges nodes by their measured use, after IBM's
// kube-safe-scheduler, whose annotations and variables it reads.
package overload

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/internal/input/usage"
)

// Args are the arguments of both policies. A percentage that is not given comes from the environment.
type Args struct {
	// Utilization is the percent of a node above which it is overloaded. The default is $SAFEUTILIZATION, else 90.
	Utilization *int `json:"utilization"`
	// Percentile is the risk of that, in percent, which is accepted. The default is $SAFEPERCENTILE, else 30.
	Percentile *int `json:"percentile"`
	// ForecastWeight is the forecast's part against the mean, in percent. The default is $SAFEFORECASTWEIGHT, else 20.
	ForecastWeight *int `json:"forecastWeight"`
	usage.Feed
}

// DefaultArgs are those of a Configuration that gives none.
func DefaultArgs() Args { return Args{Feed: usage.DefaultFeed()} }

// Variables are the values of kube-safe-scheduler's environment variables. One that is not set is empty.
type Variables struct{ Utilization, Percentile, ForecastWeight string }

const (
	envUtilization    = "SAFEUTILIZATION"
	envPercentile     = "SAFEPERCENTILE"
	envForecastWeight = "SAFEFORECASTWEIGHT"
)

// ReadVariables is for a command to call, with os.Getenv.
func ReadVariables(getenv func(string) string) Variables {
	return Variables{getenv(envUtilization), getenv(envPercentile), getenv(envForecastWeight)}
}

// settings are the percentages as fractions.
type settings struct {
	// threshold is the share of a node above which it is overloaded, and tolerance the risk of that which is accepted.
	threshold, tolerance, forecastWeight float64
	// ignored describes each variable that could not be used, by name.
	ignored map[string]string
}

func (a *Args) settings(variables Variables) (s settings, err error) {
	s.ignored = map[string]string{}
	fraction := func(field string, given *int, variable, text string, percent int) float64 {
		text = strings.TrimSpace(text)
		switch parsed, unusable := strconv.Atoi(text); {
		case given != nil:
			percent = *given
			if percent < 0 || percent > 100 {
				err = errors.Join(err, fmt.Errorf("%s: it must be from 0 to 100", field))
			}
		case text == "":
		case unusable != nil || parsed < 0 || parsed > 100:
			s.ignored[variable] = fmt.Sprintf("%s is ignored: %.40q is not a whole number from 0 to 100, so %s is %d", variable, text, field, percent)
		default:
			percent = parsed
		}
		return float64(percent) / 100
	}
	s.threshold = fraction("utilization", a.Utilization, envUtilization, variables.Utilization, 90)
	s.tolerance = fraction("percentile", a.Percentile, envPercentile, variables.Percentile, 30)
	s.forecastWeight = fraction("forecastWeight", a.ForecastWeight, envForecastWeight, variables.ForecastWeight, 20)
	return s, errors.Join(err, a.Validate())
}
