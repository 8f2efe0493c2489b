package tools

import (
	"reflect"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

type fluxRules []struct {
	Paths  []string
	Target *jsondiff.Selector
}

func (rules fluxRules) converted() (converted jsondiff.IgnoreRules) {
	for _, rule := range rules {
		converted = append(converted, jsondiff.IgnoreRule{Paths: rule.Paths, Selector: rule.Target})
	}
	return converted
}

func TestAHelmReleaseStopsDriftingAndStillSeesEdits(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			played := play(t, s, "helm-controller", "flux")
			var release struct {
				Spec struct{ DriftDetection struct{ Ignore fluxRules } }
			}
			check(t, yaml.UnmarshalStrict(played.export, &release))
			drifts := func(desired *unstructured.Unstructured, rules jsondiff.IgnoreRules) bool {
				objects := []*unstructured.Unstructured{desired}
				set, err := jsondiff.UnstructuredList(t.Context(), played.client, objects, jsondiff.FieldOwner("helm-controller"), rules)
				check(t, err)
				return set.HasChanges()
			}
			rules := release.Spec.DriftDetection.Ignore.converted()
			got := []bool{drifts(played.desired, nil), drifts(played.desired, rules), drifts(played.edited, rules)}
			if want := []bool{true, false, true}; !reflect.DeepEqual(got, want) {
				t.Errorf("drift without the export, with it, and after an edit: %v, want %v", got, want)
			}
		})
	}
}

func TestAKustomizationAppliesEditsAndKeepsWhatTheControllerDid(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			played := play(t, s, "kustomize-controller", "flux-kustomization")
			var kustomization struct{ Spec struct{ Ignore fluxRules } }
			check(t, yaml.UnmarshalStrict(played.export, &kustomization))
			manager := ssa.NewResourceManager(played.client, nil, ssa.Owner{Field: "kustomize-controller"})
			unaided, _, _, err := manager.Diff(t.Context(), played.desired.DeepCopy(), ssa.DefaultDiffOptions())
			check(t, err)

			got := []ssa.Action{unaided.Action}
			options := ssa.DefaultApplyOptions()
			options.DriftIgnoreRules = kustomization.Spec.Ignore.converted()
			for _, manifest := range []*unstructured.Unstructured{played.desired, played.edited, played.desired} {
				entry, err := manager.Apply(t.Context(), manifest.DeepCopy(), options)
				check(t, err)
				got = append(got, entry.Action)
			}
			if want := []ssa.Action{ssa.ConfiguredAction, ssa.UnchangedAction, ssa.ConfiguredAction, ssa.ConfiguredAction}; !reflect.DeepEqual(got, want) {
				t.Errorf("without the export, with it, after an edit, and after its undoing: %v, want %v", got, want)
			}
			after := played.live.DeepCopy()
			check(t, played.client.Get(t.Context(), client.ObjectKeyFromObject(after), after))
			for key, before := range played.live.Object {
				if key != "metadata" && key != "status" && !reflect.DeepEqual(before, after.Object[key]) {
					t.Errorf("%s was %v, and is %v", key, before, after.Object[key])
				}
			}
			if isWider := s.name != "image-updater"; isWider != strings.Contains(played.warnings, "every edit to") {
				t.Errorf("a path above the rule's must get a warning, and no other")
			}
		})
	}
}
