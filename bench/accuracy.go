package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
)

// A score counts one contender's answers.
type score struct {
	inSync, falseChanges   int
	changed, missedChanges int
	errors                 int
}

func (b *bench) accuracy(ctx context.Context) error {
	cases, err := readCases(b.cases)
	if err != nil {
		return err
	}
	if err := b.scoreAll(ctx, "cases", cases); err != nil || b.corpus == "" {
		return err
	}
	corpus, err := readCorpus(b.corpus)
	if err != nil {
		return err
	}
	return b.scoreAll(ctx, "corpus pairs", corpus)
}

func (b *bench) scoreAll(ctx context.Context, what string, pairs []pair) error {
	offline, online := offline(true), b.cluster.online()
	scores := map[string]*score{}
	for _, c := range append(offline, online...) {
		scores[c.name] = &score{}
	}
	ask := func(contenders []contender, p pair) {
		for _, c := range contenders {
			changed, err := answer(ctx, c, p)
			if fault := scores[c.name].add(p.changed, changed, err); fault != "" && b.verbose {
				log.Printf("%s: %s: %s", c.name, p.name, fault)
			}
		}
	}
	for _, p := range pairs {
		ask(offline, p)
		remove, err := b.cluster.plant(ctx, p)
		if err != nil {
			if b.verbose {
				log.Printf("not replayed: %s: %v", p.name, err)
			}
			continue
		}
		ask(online, p)
		if err := remove(); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}

	results := table{{"", "False changes", "Missed changes", "Errors"}}
	for _, c := range append(offline, online...) {
		s := scores[c.name]
		results.add(c.name, fmt.Sprint(s.falseChanges, " of ", s.inSync), fmt.Sprint(s.missedChanges, " of ", s.changed), strconv.Itoa(s.errors))
	}
	results.print(fmt.Sprint("Accuracy on ", len(pairs), " ", what))
	return nil
}

func answer(ctx context.Context, c contender, p pair) (changed bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	compare, err := c.prepare(ctx, p)
	if err != nil {
		return false, err
	}
	return compare()
}

// add counts an answer, and says what was wrong with it.
func (s *score) add(want, got bool, err error) (fault string) {
	if want {
		s.changed++
	} else {
		s.inSync++
	}
	switch {
	case err != nil:
		s.errors++
		return err.Error()
	case got && !want:
		s.falseChanges++
		return "false change"
	case want && !got:
		s.missedChanges++
		return "missed change"
	}
	return ""
}
