package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const clusterObjects = 1000

// commandTime samples the CPU time and peak memory of a run of permadiff.
func (b *bench) commandTime(args ...string) sampler {
	return external(b.program("cpu-time"), append([]string{"command", b.program("permadiff")}, args...)...)
}

// command sets `permadiff diff` on one pair of YAML files against a run that does nothing.
func (b *bench) command(ctx context.Context) error {
	names, samplers := []string{"`permadiff --version`"}, []sampler{b.commandTime("--version")}
	service, typical, _ := subjects()
	for _, s := range []subject{service, typical} {
		pairs, err := s.pairs(ctx, b.cluster)
		if err != nil {
			return err
		}
		changed := pairs[1]
		desired, live := filepath.Join(b.scratch, s.name+".yaml"), filepath.Join(b.scratch, s.name+"-live.yaml")
		if err := errors.Join(saveYAML(desired, changed.desired), saveYAML(live, changed.live)); err != nil {
			return err
		}
		names = append(names, "`permadiff diff`, "+changed.name)
		samplers = append(samplers, b.commandTime("diff", "-f", desired, "--live", live))
	}
	samples, err := race(b.rounds, samplers...)
	if err != nil {
		return err
	}
	results := table{{"", "CPU time"}}
	var ratios []float64
	for index, s := range samples {
		results.add(names[index], duration(s.Seconds))
		ratios = append(ratios, s.Seconds/samples[0].Seconds)
	}
	results.print("The command on one pair")
	b.atMost(2, "The command on one pair ÷ `permadiff --version`", ratios[1:]...)
	return nil
}

func saveYAML(path string, o *object) error {
	text, err := yaml.Marshal(o.Object)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

// clusterDiff has both commands check Services and StatefulSets of which one in ten is edited.
func (b *bench) clusterDiff(ctx context.Context) (err error) {
	service, typical, _ := subjects()
	objects := copies(clusterObjects, service.manifest, typical.manifest)
	for index, o := range objects {
		live, err := pair{live: o, previous: o}.liveAsApplied()
		if err == nil {
			err = b.cluster.Create(ctx, live, client.FieldOwner("kubectl-client-side-apply"))
		}
		if err != nil {
			return err
		}
		if index%20 < 2 {
			[]subject{service, typical}[index%2].edit(o)
		}
	}
	file, err := save(b.scratch, objects...)
	if err != nil {
		return err
	}

	once := func(command func() *exec.Cmd) sampler {
		return func() (sample, error) {
			start, run := wallClock(), command()
			changed, err := differs(run)
			if err == nil && !changed {
				err = fmt.Errorf("%s saw no change", run)
			}
			return sample{Seconds: (wallClock() - start).Seconds()}, err
		}
	}
	// One round will do: kubectl takes minutes, and the ratio is far from its target.
	samples, err := race(1,
		once(func() *exec.Cmd { return exec.Command(b.program("permadiff"), "diff", "-f", file) }),
		once(func() *exec.Cmd { return b.cluster.kubectl("diff", "-f", file) }),
		once(func() *exec.Cmd { return b.cluster.kubectl("diff", "-f", file, "--concurrency", "8") }))
	if err != nil {
		return err
	}
	results := table{{"", "Elapsed time"}}
	for index, name := range []string{"`permadiff diff`", "`kubectl diff`", "`kubectl diff --concurrency 8`"} {
		results.add(name, duration(samples[index].Seconds))
	}
	results.print(fmt.Sprint(clusterObjects, " objects against a cluster"))
	b.atLeast(10, "`kubectl diff` ÷ `permadiff diff`, against a cluster", samples[1].Seconds/samples[0].Seconds, samples[2].Seconds/samples[0].Seconds)

	for _, o := range objects {
		if err := b.cluster.Delete(ctx, o); err != nil {
			return err
		}
	}
	return nil
}
