// Command bench measures permadiff and its peers on the same objects in one run, and prints
// Markdown tables. scripts/bench builds what it needs and starts it on a throw-away cluster.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"
)

// A bench is what the parts of one run share.
type bench struct {
	programs      string
	cases, corpus string
	chart         string
	rounds        int
	verbose       bool
	scratch       string
	cluster       *cluster
	targets       table
}

type part struct {
	name string
	run  func(*bench, context.Context) error
}

var parts = []part{
	{"speed", (*bench).speed},
	{"command", (*bench).command},
	{"cluster", (*bench).clusterDiff},
	{"growth", (*bench).growth},
	{"accuracy", (*bench).accuracy},
	{"guard", (*bench).guard},
	{"proxy", (*bench).proxy},
	{"why", (*bench).why},
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	klog.SetLogger(logr.Discard())
	controllerlog.SetLogger(logr.Discard())
	// With more, idle threads would spin and count as the CPU time of whoever makes garbage.
	runtime.GOMAXPROCS(1)

	var b bench
	flag.StringVar(&b.programs, "programs", "", "`folder` with release builds of permadiff, cpu-time and peak-heap")
	flag.StringVar(&b.cases, "cases", "", "`folder` of cases to score")
	flag.StringVar(&b.corpus, "corpus", "", "also score the pairs in this gzipped JSON Lines `file`")
	flag.StringVar(&b.chart, "chart", "", "draw the speed table into this SVG `file`")
	flag.IntVar(&b.rounds, "rounds", 9, "how often each contender takes its turn")
	flag.BoolVar(&b.verbose, "v", false, "name each wrong answer")
	flag.Usage = func() {
		log.Printf("usage: scripts/bench [OPTION...] [%s]...", strings.Join(partNames(), " | "))
		flag.PrintDefaults()
	}
	flag.Parse()
	unknown := func(name string) bool { return !slices.Contains(partNames(), name) }
	if b.programs == "" || b.rounds < 1 || slices.ContainsFunc(flag.Args(), unknown) {
		flag.Usage()
		os.Exit(2)
	}
	if err := b.run(context.Background(), flag.Args()); err != nil {
		log.Print(err)
		os.Exit(2)
	}
}

func partNames() (names []string) {
	for _, part := range parts {
		names = append(names, part.name)
	}
	return names
}

func (b *bench) run(ctx context.Context, chosen []string) (err error) {
	if b.cluster, err = connect(); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "permadiff-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)

	b.targets = table{{"Work", "Ratio", "Target", "Met"}}
	for _, part := range parts {
		if len(chosen) > 0 && !slices.Contains(chosen, part.name) {
			continue
		}
		if err := part.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	b.targets.print("Targets")
	return nil
}

func (b *bench) program(name string) string { return filepath.Join(b.programs, name) }

// atLeast and atMost add a row to the table of targets, which the worst of the ratios decides.
func (b *bench) atLeast(limit float64, work string, ratios ...float64) {
	b.target(work, fmt.Sprint("at least ", limit), slices.Min(ratios) >= limit, ratios)
}

func (b *bench) atMost(limit float64, work string, ratios ...float64) {
	b.target(work, fmt.Sprint("at most ", limit), slices.Max(ratios) <= limit, ratios)
}

func (b *bench) target(work, limit string, met bool, ratios []float64) {
	span := figure(slices.Min(ratios))
	if len(ratios) > 1 {
		span += " to " + figure(slices.Max(ratios))
	}
	b.targets.add(work, span, limit, map[bool]string{true: "yes", false: "**no**"}[met])
}
