package main

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// webhookCases names the cases that were recorded behind a mutating webhook.
var webhookCases = regexp.MustCompile(`autopilot|webhook|injected-mesh|injected-one`)

// readCases leaves out those with a rule file, which only permadiff could read.
func readCases(folder string) ([]pair, error) {
	files, _ := fs.Glob(os.DirFS(folder), "*/case.yaml") // The pattern is valid.
	if len(files) == 0 {
		return nil, fmt.Errorf("no cases in %q", folder)
	}
	var pairs []pair
	for _, file := range files {
		here := filepath.Join(folder, filepath.Dir(file))
		if _, err := os.Stat(filepath.Join(here, "rules.yaml")); err == nil {
			continue
		}
		p, err := readCase(here)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", here, err)
		}
		pairs = append(pairs, p)
	}
	return pairs, nil
}

func readCase(folder string) (pair, error) {
	var label struct{ Verdict string }
	p := pair{name: filepath.Base(folder)}
	for name, into := range map[string]any{"case": &label, "desired": &p.desired, "live": &p.live, "previous": &p.previous, "crd": &p.crd} {
		text, err := os.ReadFile(filepath.Join(folder, name+".yaml"))
		if err == nil {
			err = yaml.Unmarshal(text, into)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return p, err
		}
	}
	p.changed = label.Verdict != "in-sync"
	p.givesPrevious = p.previous != nil
	p.needsWebhook = webhookCases.MatchString(p.name)
	return p, p.complete()
}

// readCorpus reads lines of {"id", "desired", "live", "expected", "edit"}. A line whose edit is
// "none" holds the manifest that made its live object, and so gives previous to all that share it.
func readCorpus(path string) ([]pair, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var pairs []pair
	manifests := map[string]*object{}
	for lines := json.NewDecoder(unzipped); lines.More(); {
		var line struct {
			ID             any
			Edit, Expected string
			Desired, Live  *object
		}
		if err := lines.Decode(&line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(pairs)+1, err)
		}
		p := pair{name: fmt.Sprint(line.ID, " ", line.Edit), desired: line.Desired, live: line.Live, changed: line.Expected != "in-sync"}
		if line.Live != nil && line.Live.GetUID() != "" {
			uid := string(line.Live.GetUID())
			if line.Edit == "none" {
				manifests[uid] = line.Desired
			}
			p.previous = manifests[uid]
		}
		if err := p.complete(); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(pairs)+1, err)
		}
		pairs = append(pairs, p)
	}
	return pairs, nil
}

// complete fills in the namespace, and previous. Where nothing tells what the owner wrote last,
// the peers get the answer that suits them best: desired if all is in sync, else all of live.
func (p *pair) complete() (err error) {
	if p.desired == nil || p.live == nil {
		return errors.New("desired or live is missing")
	}
	applied, isApplied := p.live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	switch {
	case p.previous != nil:
	case isApplied:
		if p.previous, err = parseObject([]byte(applied)); err != nil {
			return err
		}
	case p.changed:
		p.previous = content(p.live)
	default:
		p.previous = p.desired
	}
	p.desired.SetNamespace(p.live.GetNamespace())
	p.previous.SetNamespace(p.live.GetNamespace())
	return nil
}
