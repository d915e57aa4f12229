package simulation_test

import (
	"hash/fnv"
	"math/rand/v2"
	"time"
)

// dice are the source of every choice. They are seeded by the run, the moment
// and what they are for, so the order in which goroutines wake changes nothing.
type dice struct{ *rand.Rand }

func (w *world) dice(purpose ...string) dice { return w.diceAt(time.Now(), purpose...) }

// fixedDice fall the same way throughout a run.
func (w *world) fixedDice(purpose ...string) dice { return w.diceAt(time.Unix(0, 0), purpose...) }

func (w *world) diceAt(moment time.Time, purpose ...string) dice {
	hash := fnv.New64a()
	for _, part := range purpose {
		hash.Write([]byte(part))
	}
	return dice{rand.New(rand.NewPCG(w.seed^hash.Sum64(), uint64(moment.UnixNano())))}
}

func (d dice) percent(chance float64) bool { return d.Float64()*100 < chance }

// between is exact to the nanosecond, so no two things happen at once.
func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
