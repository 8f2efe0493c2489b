package adapters_test

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// BenchmarkTypedStatefulSet times one comparison, from the structs that an operator has at hand.
func BenchmarkTypedStatefulSet(b *testing.B) {
	read := func(side string) *appsv1.StatefulSet {
		data, err := os.ReadFile(cases + "/sidecars-reordered/" + side + ".yaml")
		var set appsv1.StatefulSet
		if err := errors.Join(err, yaml.Unmarshal(data, &set)); err != nil {
			b.Fatal(err)
		}
		return &set
	}
	desired, live := read("desired"), read("live")

	comparer, comparerErr := permadiff.New(permadiff.FieldManager("owner"))
	lastApplied, marshalErr := json.Marshal(desired)
	schema, schemaErr := strategicpatch.NewPatchMetaFromStruct(live)
	if err := errors.Join(comparerErr, marshalErr, schemaErr); err != nil {
		b.Fatal(err)
	}
	run := func(name string, compare func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; i < b.N; i++ {
				if err := compare(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}

	run("permadiff", func() error {
		_, err := comparer.Compare(ctx, desired, live)
		return err
	})
	run("three-way-strategic-merge", func() error {
		modified, desiredErr := json.Marshal(desired)
		current, liveErr := json.Marshal(live)
		_, err := strategicpatch.CreateThreeWayMergePatch(lastApplied, modified, current, schema, true)
		return errors.Join(desiredErr, liveErr, err)
	})
}
