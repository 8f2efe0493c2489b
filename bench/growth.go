package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
)

// A series is one kind of work at sizes that grow tenfold.
type series struct {
	name  string
	sizes []int
	// samplers returns the ones for time and for memory.
	samplers func(size int) ([]sampler, error)
}

func (b *bench) growth(ctx context.Context) error {
	service, _, _ := subjects()
	pairs, err := service.pairs(ctx, b.cluster)
	if err != nil {
		return err
	}
	byCommand := func(desired, live string) []sampler {
		return []sampler{b.commandTime("diff", "-f", desired, "--live", live)}
	}
	byLibrary := func(desired, live string) []sampler {
		return []sampler{external(b.program("cpu-time"), "parsed", desired, live), external(b.program("peak-heap"), desired, live)}
	}
	objects := series{"Services", []int{100, 1000, 10000}, func(size int) ([]sampler, error) {
		desired, live, err := b.files(copies(size, pairs[0].desired, pairs[1].desired), copies(size, pairs[0].live))
		return byCommand(desired, live), err
	}}
	lists := func(by func(desired, live string) []sampler) []series {
		list := func(name string, build func(count, editEvery int) (desired, live []*object), editEvery int) series {
			return series{name, []int{200, 2000, 20000}, func(size int) ([]sampler, error) {
				desired, live, err := b.files(build(size, editEvery))
				return by(desired, live), err
			}}
		}
		return []series{
			list("Shuffled RBAC rules, in sync", shuffledRole, 0),
			list("Shuffled RBAC rules, one in ten edited", shuffledRole, 10),
			list("Shuffled RBAC rules, all edited", shuffledRole, 1),
			list("A Pod's tolerations, in sync", toleratingPod, 0),
			list("A Pod's tolerations, one in ten edited", toleratingPod, 10),
		}
	}
	if err := b.grow("the command", append([]series{objects}, lists(byCommand)...)); err != nil {
		return err
	}
	if err := b.grow("the comparison alone", lists(byLibrary)); err != nil {
		return err
	}
	return b.grow("the work with rules", b.ruleSeries())
}

func (b *bench) grow(what string, all []series) error {
	results := table{{"", "Count", "CPU time", "Growth", "Peak memory", "Growth"}}
	var timeRatios, memoryRatios []float64
	for _, s := range all {
		costs, err := s.measure(b.rounds)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		results.add(s.name, fmt.Sprint(s.sizes[0]), duration(costs[0].Seconds), "", size(costs[0].Bytes), "")
		for step, cost := range costs[1:] {
			slower, larger := cost.Seconds/costs[step].Seconds, cost.Bytes/costs[step].Bytes
			timeRatios, memoryRatios = append(timeRatios, slower), append(memoryRatios, larger)
			results.add("", fmt.Sprint(s.sizes[step+1]), duration(cost.Seconds), figure(slower), size(cost.Bytes), figure(larger))
		}
	}
	results.print("Growth of " + what)
	b.atMost(12, "Time for 10 times the input, "+what, timeRatios...)
	b.atMost(12, "Memory for 10 times the input, "+what, memoryRatios...)
	return nil
}

func (s series) measure(rounds int) ([]sample, error) {
	var samplers []sampler
	for _, size := range s.sizes {
		made, err := s.samplers(size)
		if err != nil {
			return nil, err
		}
		samplers = append(samplers, made...)
	}
	samples, err := race(rounds, samplers...)
	if err != nil {
		return nil, err
	}
	var costs []sample
	for group := range slices.Chunk(samples, len(samples)/len(s.sizes)) {
		costs = append(costs, sample{Seconds: group[0].Seconds, Bytes: group[len(group)-1].Bytes})
	}
	return costs, nil
}

// shuffledRole returns a ClusterRole with count rules, which have no key, and a live copy that
// holds them in another order. Desired edits every editEvery-th rule; with 0, none.
func shuffledRole(count, editEvery int) (desired, live []*object) {
	rule := func(index int, verb string) any {
		return map[string]any{
			"apiGroups": []string{fmt.Sprintf("group-%d.example.com", index%50)},
			"resources": []string{fmt.Sprintf("resource-%05d", index)},
			"verbs":     []string{"get", verb},
		}
	}
	var wanted, stored []any
	for index, shuffled := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		verb := "list"
		if editEvery > 0 && index%editEvery == 0 {
			verb = "watch"
		}
		wanted, stored = append(wanted, rule(index, verb)), append(stored, rule(shuffled, "list"))
	}
	role := func(rules []any, metadata map[string]any) []*object {
		metadata["name"] = "everything"
		return []*object{{Object: map[string]any{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}}}
	}
	entry := map[string]any{"manager": owner, "operation": "Update", "fieldsV1": map[string]any{"f:rules": map[string]any{}}}
	return role(wanted, map[string]any{}), role(stored, map[string]any{"managedFields": []any{entry}})
}

// toleratingPod returns a bare Pod with count tolerations, and a live copy that also has the two
// that admission adds. Desired edits every editEvery-th toleration; with 0, none.
func toleratingPod(count, editEvery int) (desired, live []*object) {
	toleration := func(key string, seconds int) any {
		return map[string]any{"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
	}
	var wanted, stored []any
	for index := range count {
		key, seconds := fmt.Sprintf("example.com/taint-%05d", index), 60
		if editEvery > 0 && index%editEvery == 0 {
			seconds = 120
		}
		wanted, stored = append(wanted, toleration(key, seconds)), append(stored, toleration(key, 60))
	}
	stored = append(stored, toleration("node.kubernetes.io/not-ready", 300), toleration("node.kubernetes.io/unreachable", 300))
	pod := func(tolerations []any, metadata map[string]any) []*object {
		metadata["name"] = "tolerant"
		spec := map[string]any{"containers": []any{map[string]any{"name": "app", "image": "app:1"}}, "tolerations": tolerations}
		return []*object{{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}}}
	}
	fields := map[string]any{"f:spec": map[string]any{"f:tolerations": map[string]any{}}}
	entry := map[string]any{"manager": owner, "operation": "Update", "fieldsV1": fields}
	return pod(wanted, map[string]any{}), pod(stored, map[string]any{"managedFields": []any{entry}})
}
