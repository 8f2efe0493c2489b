package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	permadiff "github.com/permadiff/permadiff/go"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	//go:embed objects/service.yaml
	serviceManifest []byte
	//go:embed objects/statefulset.yaml
	statefulSetManifest []byte
)

// A subject is an object that is timed, with the edit that makes its changed version.
type subject struct {
	name     string
	manifest *object
	edit     func(*object)
}

func subjects() (service, typical, large subject) {
	retarget := func(o *object) { first(o, "spec", "ports")["targetPort"] = "pooler" }
	upgrade := func(o *object) { first(o, "spec", "template", "spec", "containers")["image"] = "postgres:17.3" }
	return subject{"Service", builtIn(serviceManifest), retarget},
		subject{"StatefulSet", builtIn(statefulSetManifest), upgrade},
		subject{"Large", enlarged(builtIn(statefulSetManifest)), upgrade}
}

func builtIn(manifest []byte) *object {
	parsed, err := parseObject(manifest)
	if err != nil {
		panic(err)
	}
	parsed.SetNamespace("default")
	return parsed
}

// first returns the first item of a list, for editing in place.
func first(o *object, path ...string) map[string]any {
	list, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return list.([]any)[0].(map[string]any)
}

// enlarged adds 30 containers of 100 variables each, which nearly fills kubectl's annotation.
func enlarged(statefulSet *object) *object {
	pod, _, _ := unstructured.NestedFieldNoCopy(statefulSet.Object, "spec", "template", "spec")
	spec := pod.(map[string]any)
	for shard := range 30 {
		container := first(statefulSet.DeepCopy(), "spec", "template", "spec", "containers")
		container["name"] = fmt.Sprint("shard-", shard)
		env := container["env"].([]any)
		for len(env) < 100 {
			env = append(env, map[string]any{"name": fmt.Sprint("SETTING_", len(env)), "value": fmt.Sprint("shard-", shard, "-value-", len(env))})
		}
		container["env"] = env
		spec["containers"] = append(spec["containers"].([]any), container)
	}
	return statefulSet
}

// pairs returns the subject in sync and changed. Live is the server's answer to a create that
// permadiff planned, so it has defaults, managedFields and the record.
func (s subject) pairs(ctx context.Context, c *cluster) ([]pair, error) {
	comparer, err := permadiff.New(permadiff.FieldManager(owner))
	if err != nil {
		return nil, err
	}
	plan, err := comparer.Plan(ctx, s.manifest, nil)
	if err != nil {
		return nil, err
	}
	live := &object{}
	if err := plan.Merged(live); err != nil {
		return nil, err
	}
	edited := s.manifest.DeepCopy()
	s.edit(edited)
	if err := c.Create(ctx, live, client.FieldOwner(owner), client.DryRunAll); err != nil {
		return nil, err
	}
	// A dry run gives none, and a steady sync goes by it.
	live.SetResourceVersion("1")
	return []pair{
		{name: s.name + ", in sync", desired: s.manifest, live: live, previous: s.manifest},
		{name: s.name + ", changed", desired: edited, live: live, previous: s.manifest, changed: true},
	}, nil
}

// files writes the two sides for the programs that read them from disk.
func (b *bench) files(desired, live []*object) (desiredFile, liveFile string, err error) {
	desiredFile, desiredErr := save(b.scratch, desired...)
	liveFile, liveErr := save(b.scratch, live...)
	return desiredFile, liveFile, errors.Join(desiredErr, liveErr)
}

// copies returns count objects with names of their own, taking the originals in turn.
func copies(count int, originals ...*object) []*object {
	made := make([]*object, count)
	for index := range made {
		made[index] = originals[index%len(originals)].DeepCopy()
		made[index].SetName(fmt.Sprint("copy-", index))
	}
	return made
}
