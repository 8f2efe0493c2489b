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
	rustSteady = "permadiff, Rust, steady sync"
	goSteady   = "permadiff, Go, steady sync"
)

// A heat holds every contender's time for one pair, in the order in which they ran.
type heat struct {
	pair    pair
	names   []string
	samples []sample
}

func (h heat) sample(name string) sample { return h.samples[slices.Index(h.names, name)] }

func (h heat) seconds(name string) float64 { return h.sample(name).Seconds }

// isSteady tells the repeated syncs, which compare nothing and so are reported apart.
func isSteady(name string) bool { return name == rustSteady || name == goSteady }

// bestPeer is the time of the fastest peer that detects removals.
func (h heat) bestPeer() float64 {
	best := math.Inf(1)
	for _, name := range h.names {
		if !slices.Contains([]string{rustParsed, rustTyped, serdeJSON, permadiffGo, deepDerivative}, name) && !isSteady(name) {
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
	inSync := slices.DeleteFunc(slices.Clone(heats), func(h heat) bool { return h.pair.changed })
	speedTable(heats, func(name string) bool { return !isSteady(name) }).print("One comparison")
	speedTable(inSync, isSteady).print("A steady sync: the same desired object and resourceVersion as last time")

	each := func(heats []heat, ratio func(heat) float64) (ratios []float64) {
		for _, h := range heats {
			ratios = append(ratios, ratio(h))
		}
		return ratios
	}
	lead := func(name string) func(heat) float64 {
		return func(h heat) float64 { return h.bestPeer() / h.seconds(name) }
	}
	b.atLeast(15, "Fastest peer that detects removals ÷ Rust, parsed JSON", each(heats, lead(rustParsed))...)
	b.atLeast(10, "That peer ÷ Rust, typed", each(heats, lead(rustTyped))...)
	b.atLeast(2, "That peer ÷ Go, typed", each(heats, lead(permadiffGo))...)
	b.atLeast(30, "That peer ÷ Rust, a steady sync", each(inSync, lead(rustSteady))...)
	b.atLeast(10, "That peer ÷ Go, a steady sync", each(inSync, lead(goSteady))...)
	b.atMost(1.5, "Rust, parsed JSON ÷ `serde_json` parsing both objects", each(heats, func(h heat) float64 { return h.seconds(rustParsed) / h.seconds(serdeJSON) })...)
	if b.chart == "" {
		return nil
	}
	return os.WriteFile(b.chart, []byte(chart(inSync)), 0o644)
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
	if !p.changed {
		h.names, samplers = append(h.names, rustSteady), append(samplers, external(b.program("cpu-time"), "steady", desired, live))
		offline = append(offline, contender{goSteady, prepareSteadySync})
	}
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

func speedTable(heats []heat, shows func(name string) bool) table {
	results := table{{""}}
	for _, h := range heats {
		results[0] = append(results[0], h.pair.name)
	}
	for _, name := range heats[0].names {
		if !shows(name) {
			continue
		}
		row := []string{name}
		for _, h := range heats {
			cell := duration(h.seconds(name))
			if h.sample(name).Changed != h.pair.changed && name != serdeJSON {
				cell += " (wrong)"
			}
			row = append(row, cell)
		}
		results.add(row...)
	}
	return results
}

func jsonSize(o *object) string {
	data, _ := o.MarshalJSON() // It came from JSON.
	return size(float64(len(data)))
}
