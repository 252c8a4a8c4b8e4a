package load

import (
	"math"
	"strconv"
)

const (
	// LowestRate is the fewest writes a second.
	LowestRate = 0.1
	// HighestRate is the most.
	HighestRate = 20_000.0
	// closeEnough is the most by which the lowest rate that broke may exceed the highest that held.
	closeEnough = 1.2
)

// Search finds the highest rate that holds. It doubles the rate until one breaks, or halves it until one holds, and then narrows the gap.
type Search struct {
	// Held is the highest rate that has held, and Broke the lowest that has not. Each is 0 until there is one.
	Held, Broke float64
}

// Next takes how a rate went, and returns the one to try next, or false if the search is over.
func (s *Search) Next(tried float64, held bool) (rate float64, more bool) {
	if held {
		s.Held = tried
	} else {
		s.Broke = tried
	}
	switch {
	case s.Broke == 0:
		return min(2*tried, HighestRate), tried < HighestRate
	case s.Held == 0:
		return max(tried/2, LowestRate), tried > LowestRate
	}
	rate, _ = strconv.ParseFloat(strconv.FormatFloat(math.Sqrt(s.Held*s.Broke), 'g', 3, 64), 64) // a number that is easy to read
	return rate, s.Broke > closeEnough*s.Held
}
