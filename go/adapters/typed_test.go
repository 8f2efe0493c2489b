package adapters_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Go's types marshal zero values that no manifest holds, such as "targetPort": 0 and
// "divisor": "0". These tests show that none of them is taken for a change, or hides one.

const cases = "../../crates/permadiff-cli/tests/cases"

// typed returns nil unless a Go type holds all of the document.
func typed(document []byte) client.Object {
	strict := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	decoded, _, err := strict.Decode(document, nil, nil)
	if err != nil {
		return nil
	}
	object, _ := decoded.(client.Object)
	return object
}

func inRepository(t *testing.T, pattern string) []string {
	if _, err := os.Stat(cases); err != nil {
		t.Skip("the test data are not part of a downloaded module")
	}
	paths, _ := filepath.Glob(pattern)
	return paths
}

func TestTypedCasesHaveTheVerdictOfTheirText(t *testing.T) {
	var comparer permadiff.Comparer
	checked := 0
	for _, directory := range inRepository(t, cases+"/*") {
		read := func(name string) []byte {
			data, _ := os.ReadFile(filepath.Join(directory, name+".yaml"))
			return data
		}
		desired, live := typed(read("desired")), typed(read("live"))
		if desired == nil || live == nil {
			continue
		}
		options := []permadiff.Option{
			permadiff.FieldManager("owner"), permadiff.Rules("rules", string(read("rules"))), permadiff.Previous(read("previous")),
		}
		want, wantErr := comparer.Compare(ctx, read("desired"), read("live"), options...)
		got, gotErr := comparer.Compare(ctx, desired, live, options...)
		if err := errors.Join(wantErr, gotErr); err != nil || got.Verdict != want.Verdict || len(got.Changes) != len(want.Changes) {
			t.Errorf("%s: got %v, want %v (%v)", filepath.Base(directory), got, want, err)
		}
		checked++
	}
	if checked < 40 {
		t.Errorf("only %d cases were checked", checked)
	}
}

func TestTypedSpecimensAreInSyncWithWhatTheServerMakesOfThem(t *testing.T) {
	c := newCluster(t)
	comparer, checked := c.comparer(), 0
	server, err := discovery.NewDiscoveryClientForConfigOrDie(c.config).ServerVersion()
	c.check(err)
	// The specimens are those of 1.34. An older server drops the fields that it keeps behind a gate.
	isOlder := version.MustParseGeneric(server.GitVersion).LessThan(version.MajorMinor(1, 34))
	onlyLacksFields := func(changes []permadiff.Change) bool {
		return len(changes) > 0 && !slices.ContainsFunc(changes, func(change permadiff.Change) bool { return change.Live != nil })
	}
	for _, path := range inRepository(t, "../../crates/permadiff-proof/specimens/*.yaml") {
		text, err := os.ReadFile(path)
		c.check(err)
		documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.ReplaceAll(string(text), "{name}", c.namespace)))
		for {
			var specimen struct{ Object runtime.RawExtension }
			err := documents.Decode(&specimen)
			if errors.Is(err, io.EOF) {
				break
			}
			c.check(err)
			desired := typed(specimen.Object.Raw)
			if desired == nil {
				continue
			}
			if desired.GetName() == "" {
				desired.SetName(c.namespace)
			}
			if namespaced, _ := c.admin.IsObjectNamespaced(desired); namespaced {
				desired.SetNamespace(c.namespace)
			}
			live := desired.DeepCopyObject().(client.Object)
			if err := c.admin.Create(ctx, live, client.DryRunAll, client.FieldOwner("operator")); err != nil {
				t.Logf("%T needs more of a setting: %v", desired, err)
				continue
			}
			report, err := comparer.Compare(ctx, desired, live)
			if err != nil || (report.Verdict != permadiff.InSync && !(isOlder && onlyLacksFields(report.Changes))) {
				t.Errorf("%v (%v)", report, err)
			}
			checked++
		}
	}
	if t.Logf("%d specimens", checked); checked < 30 {
		t.Error("too few were checked")
	}
}
