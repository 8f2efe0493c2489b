package main

import (
	"fmt"
	"strings"
)

// A ruledInput returns objects that differ in count places, and one rule for each place.
type ruledInput func(count int) (desired, live []*object, rules []any)

// ruleSeries grows the objects and the rules together, for each command that works with rules.
func (b *bench) ruleSeries() (all []series) {
	inputs := []struct {
		name  string
		build ruledInput
	}{{"objects", ruledObjects}, {"keys of one map", ruledKeys}, {"items of one list", ruledItems}}
	for _, command := range []string{"rules learn", "rules check", "diff"} {
		for _, input := range inputs {
			name := fmt.Sprintf("`%s`, %s", command, input.name)
			all = append(all, series{name, []int{100, 1000, 10000}, func(size int) ([]sampler, error) {
				return b.ruledCommand(command, input.build, size)
			}})
		}
	}
	return all
}

func (b *bench) ruledCommand(command string, build ruledInput, size int) ([]sampler, error) {
	desiredObjects, liveObjects, rules := build(size)
	desired, live, err := b.files(desiredObjects, liveObjects)
	if err != nil {
		return nil, err
	}
	args := append(strings.Fields(command), "-f", desired, "--live", live)
	if command != "rules learn" {
		file, err := save(b.scratch, map[string]any{"apiVersion": "permadiff/v1", "kind": "Rules", "rules": rules})
		if err != nil {
			return nil, err
		}
		args = append(args, "--rules", file)
	}
	return []sampler{b.commandTime(args...)}, nil
}

func ruledObjects(count int) (desired, live []*object, rules []any) {
	for index := range count {
		name, key := fmt.Sprint("app-", index), fmt.Sprint("key", index)
		desired = append(desired, configMap(name, map[string]any{key: "a"}))
		live = append(live, configMap(name, map[string]any{key: "b"}))
		rules = append(rules, map[string]any{"match": map[string]any{"name": name}, "ignore": []string{"data." + key}})
	}
	return desired, live, rules
}

func ruledKeys(count int) (desired, live []*object, rules []any) {
	wanted, stored := map[string]any{}, map[string]any{}
	for index := range count {
		key := fmt.Sprint("key", index)
		wanted[key], stored[key] = "a", "b"
		rules = append(rules, map[string]any{"ignore": []string{"data." + key}})
	}
	return []*object{configMap("app", wanted)}, []*object{configMap("app", stored)}, rules
}

// ruledItems uses a custom resource without a schema, whose list has no known key.
func ruledItems(count int) (desired, live []*object, rules []any) {
	var wanted, stored []any
	for index := range count {
		name := fmt.Sprint("route-", index)
		wanted = append(wanted, map[string]any{"name": name, "backend": "a"})
		stored = append(stored, map[string]any{"name": name, "backend": "b"})
		rules = append(rules, map[string]any{"ignore": []string{"spec.routes[name=" + name + "].backend"}})
	}
	router := func(routes []any) []*object {
		return []*object{named("example.com/v1", "Router", "edge", "spec", map[string]any{"routes": routes})}
	}
	return router(wanted), router(stored), rules
}

func configMap(name string, data map[string]any) *object {
	return named("v1", "ConfigMap", name, "data", data)
}

func named(apiVersion, kind, name, field string, value any) *object {
	return &object{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}, field: value}}
}
