package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
)

const (
	rustParsed = "permadiff, Rust, parsed JSON"
	rustTyped  = "permadiff, Rust, typed"
	serdeJSON  = "serde_json, parsing only"
)

// A heat holds every contender's time for one pair, in the order in which they ran.
type heat struct {
	pair    pair
	names   []string
	samples []sample
}

func (h heat) seconds(name string) float64 { return h.samples[slices.Index(h.names, name)].Seconds }

// bestPeer is the time of the fastest peer that detects removals.
func (h heat) bestPeer() float64 {
	best := math.Inf(1)
	for _, name := range h.names {
		if !slices.Contains([]string{rustParsed, rustTyped, serdeJSON, permadiffGo, deepDerivative}, name) {
			best = min(best, h.seconds(name))
		}
	}
	return best
}

func (b *bench) speed(ctx context.Context) error {
	var heats []heat
	sizes := table{{"", "Desired", "Live"}}
	service, typical, large := subjects()
	for _, s := range []subject{service, typical, large} {
		pairs, err := s.pairs(ctx, b.cluster)
		if err != nil {
			return err
		}
		for _, p := range pairs {
			h, err := b.runHeat(ctx, p)
			if err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
			heats = append(heats, h)
		}
		sizes.add(s.name, jsonSize(pairs[0].desired), jsonSize(pairs[0].live))
	}
	sizes.print("Objects, as JSON")
	speedTable(heats).print("One comparison")

	each := func(ratio func(heat) float64) (ratios []float64) {
		for _, h := range heats {
			ratios = append(ratios, ratio(h))
		}
		return ratios
	}
	b.atLeast(10, "Fastest peer that detects removals ÷ Rust, parsed JSON", each(func(h heat) float64 { return h.bestPeer() / h.seconds(rustParsed) })...)
	b.atLeast(10, "That peer ÷ Rust, typed", each(func(h heat) float64 { return h.bestPeer() / h.seconds(rustTyped) })...)
	b.atLeast(1, "That peer ÷ Go, typed", each(func(h heat) float64 { return h.bestPeer() / h.seconds(permadiffGo) })...)
	b.atMost(1.5, "Rust, parsed JSON ÷ `serde_json` parsing both objects", each(func(h heat) float64 { return h.seconds(rustParsed) / h.seconds(serdeJSON) })...)
	if b.chart == "" {
		return nil
	}
	return os.WriteFile(b.chart, []byte(chart(heats)), 0o644)
}

func (b *bench) runHeat(ctx context.Context, p pair) (h heat, err error) {
	desired, live, err := b.files([]*object{p.desired}, []*object{p.live})
	if err != nil {
		return h, err
	}
	remove, err := b.cluster.plant(ctx, p)
	if err != nil {
		return h, err
	}
	defer func() { err = errors.Join(err, remove()) }()

	h = heat{pair: p, names: []string{serdeJSON, rustParsed, rustTyped}}
	var samplers []sampler
	for _, work := range []string{"parse", "parsed", "typed"} {
		samplers = append(samplers, external(b.program("cpu-time"), work, desired, live))
	}
	offline := offline(false)
	for index, c := range append(offline, b.cluster.online()...) {
		compare, err := c.prepare(ctx, p)
		if err == nil {
			_, err = compare() // Fills caches.
		}
		if err != nil {
			return h, fmt.Errorf("%s: %w", c.name, err)
		}
		now := cpuClock
		if index >= len(offline) {
			now = wallClock
		}
		h.names, samplers = append(h.names, c.name), append(samplers, repeated(now, compare))
	}
	h.samples, err = race(b.rounds, samplers...)
	return h, err
}

func speedTable(heats []heat) table {
	results := table{{""}}
	for _, name := range heats[0].names {
		results.add(name)
	}
	for _, h := range heats {
		results[0] = append(results[0], h.pair.name)
		for index, s := range h.samples {
			cell := duration(s.Seconds)
			if s.Changed != h.pair.changed && h.names[index] != serdeJSON {
				cell += " (wrong)"
			}
			results[index+1] = append(results[index+1], cell)
		}
	}
	return results
}

func jsonSize(o *object) string {
	data, _ := o.MarshalJSON() // It came from JSON.
	return size(float64(len(data)))
}
