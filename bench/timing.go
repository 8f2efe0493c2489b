package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// turn is the least time for which one contender repeats its work before the next takes over.
const turn = 200 * time.Millisecond

// A sample is the cost of doing some work once. The Rust programs print it as JSON.
type sample struct {
	Seconds float64
	Bytes   float64
	Changed bool
}

type sampler func() (sample, error)

// race lets the samplers take turns, so that a busy machine slows all of them alike, and returns
// the median of each.
func race(rounds int, samplers ...sampler) ([]sample, error) {
	samples := make([][]sample, len(samplers))
	for range rounds {
		for index, next := range samplers {
			taken, err := next()
			if err != nil {
				return nil, err
			}
			samples[index] = append(samples[index], taken)
		}
	}
	medians := make([]sample, len(samplers))
	for index, taken := range samples {
		medians[index] = median(taken)
	}
	return medians, nil
}

func median(samples []sample) sample {
	var seconds, bytes []float64
	for _, s := range samples {
		seconds, bytes = append(seconds, s.Seconds), append(bytes, s.Bytes)
	}
	slices.Sort(seconds)
	slices.Sort(bytes)
	middle := len(samples) / 2
	return sample{seconds[middle], bytes[middle], samples[middle].Changed}
}

type clock func() time.Duration

func cpuClock() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // Fails only on a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

var started = time.Now()

func wallClock() time.Duration { return time.Since(started) }

// repeated samples a comparison in doubling batches, so that reading the clock costs nothing.
func repeated(now clock, compare comparison) sampler {
	return func() (sample, error) {
		runtime.GC() // Nobody pays for another's garbage.
		var result sample
		start, calls := now(), 0
		for batch := 1; now()-start < turn; batch *= 2 {
			for range batch {
				var err error
				if result.Changed, err = compare(); err != nil {
					return result, err
				}
			}
			calls += batch
		}
		result.Seconds = (now() - start).Seconds() / float64(calls)
		return result, nil
	}
}

// external samples by running one of the programs of the rust folder.
func external(program string, args ...string) sampler {
	return func() (result sample, err error) {
		command := exec.Command(program, args...)
		command.Stderr = os.Stderr
		output, err := command.Output()
		if err != nil {
			return result, fmt.Errorf("%s: %w", command, err)
		}
		return result, json.Unmarshal(output, &result)
	}
}
