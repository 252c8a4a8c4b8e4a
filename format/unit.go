package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Unit is what a column's numbers count. Values are held in base units.
type Unit uint8

// The units.
const (
	Text Unit = iota
	Count
	Seconds
	Bytes
	Cores
	PerSecond
	Percent
	// Change is a percentage that is shown with its sign.
	Change
)

func (u Unit) suffix() string {
	return [...]string{Seconds: "_seconds", Bytes: "_bytes", Cores: "_cores", PerSecond: "_per_second", Percent: "_percent", Change: "_percent"}[u]
}

// Format rounds a number for display.
func (u Unit) Format(n float64) string {
	if math.IsNaN(n) || math.IsInf(n, 0) {
		return strconv.FormatFloat(n, 'g', -1, 64)
	}
	if n < 0 {
		return "-" + strings.TrimPrefix(u.Format(-n), "+")
	}
	switch u {
	case Seconds:
		return duration(n)
	case Bytes:
		return size(n)
	case Percent:
		return short(n) + "%"
	case Change:
		if n == 0 {
			return "0%"
		}
		return "+" + short(n) + "%"
	default:
		return short(n)
	}
}

// Parse reads a number as a person writes it for this unit: 2s, 1Gi, 500m, 80%.
func (u Unit) Parse(s string) (float64, error) {
	if u == Percent || u == Change {
		s = strings.TrimSuffix(s, "%")
	}
	if n, err := strconv.ParseFloat(s, 64); err == nil && !math.IsNaN(n) {
		return n, nil
	}
	if u == Seconds {
		d, err := time.ParseDuration(s)
		if err != nil {
			return 0, fmt.Errorf("%q is not a time such as 250ms or 2s", s)
		}
		return d.Seconds(), nil
	}
	q, err := resource.ParseQuantity(s)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number such as 5, 500m or 1Gi", s)
	}
	return q.AsApproximateFloat64(), nil
}

// short keeps three significant digits, and every digit before the point.
func short(n float64) string {
	if n >= 100 && n < 1e15 {
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	return strconv.FormatFloat(n, 'g', 3, 64)
}

func duration(seconds float64) string {
	whole := int64(math.Round(seconds))
	switch {
	case seconds == 0:
		return "0s"
	case seconds < 0.9995e-3:
		return short(seconds*1e6) + "µs"
	case seconds < 0.9995:
		return short(seconds*1e3) + "ms"
	case seconds < 99.95 || seconds > 1e12:
		return short(seconds) + "s"
	case whole < 3600:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	case whole < 48*3600:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole%3600/60)
	}
	return fmt.Sprintf("%dd%02dh", whole/86400, whole%86400/3600)
}

func size(n float64) string {
	for _, suffix := range []string{"B", "Ki", "Mi", "Gi", "Ti", "Pi"} {
		if n < 1023.5 {
			return short(n) + suffix
		}
		n /= 1024
	}
	return short(n) + "Ei"
}
