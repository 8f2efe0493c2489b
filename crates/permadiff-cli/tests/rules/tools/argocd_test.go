package tools

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"testing"

	argo "github.com/argoproj/gitops-engine/pkg/diff"
	"github.com/go-logr/logr"
	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// ignoreDifferences runs the jq paths with gojq, as Argo CD does. Its own normalizer would take
// nearly all of Argo CD to build.
type ignoreDifferences []struct {
	Group, Kind, Namespace, Name string
	JQPathExpressions            []string
}

func (entries ignoreDifferences) Normalize(object *unstructured.Unstructured) error {
	for _, entry := range entries {
		isGroup, _ := path.Match(entry.Group, object.GroupVersionKind().Group)
		isKind, _ := path.Match(entry.Kind, object.GetKind())
		if !isGroup || !isKind || (entry.Name != "" && entry.Name != object.GetName()) {
			continue
		}
		for _, expression := range entry.JQPathExpressions {
			if err := remove(expression, object); err != nil {
				panic(fmt.Errorf("%s: %w", expression, err)) // The caller would only log it.
			}
		}
	}
	return nil
}

func remove(expression string, object *unstructured.Unstructured) error {
	query, err := gojq.Parse("del(" + expression + ")")
	if err != nil {
		return err
	}
	var input any
	text, _ := json.Marshal(object)
	if err := json.Unmarshal(text, &input); err != nil {
		return err
	}
	output, _ := query.Run(input).Next()
	if err, failed := output.(error); failed {
		return err
	}
	text, _ = json.Marshal(output)
	return object.UnmarshalJSON(text)
}

func TestAnApplicationIsSyncedAndStillSeesEdits(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			played := play(t, s, "argocd-controller", "argocd")
			var application struct {
				Spec struct{ IgnoreDifferences ignoreDifferences }
			}
			check(t, yaml.UnmarshalStrict(played.export, &application))
			applied, err := json.Marshal(played.desired)
			check(t, err)
			played.live.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": string(applied)})
			differs := func(desired *unstructured.Unstructured, entries ignoreDifferences) bool {
				result, err := argo.Diff(desired, played.live, argo.WithLogr(logr.Discard()), argo.WithNormalizer(entries))
				check(t, err)
				return result.Modified
			}
			entries := application.Spec.IgnoreDifferences
			got := []bool{differs(played.desired, nil), differs(played.desired, entries), differs(played.edited, entries)}
			// Argo CD merges a selector, so it never looks at a list that the manifest lacks.
			isNeeded := s.name != "aks-starts-the-list"
			if want := []bool{isNeeded, false, true}; !reflect.DeepEqual(got, want) || isNeeded != (len(entries) > 0) {
				t.Errorf("out of sync without the %d entries, with them, and after an edit: %v, want %v", len(entries), got, want)
			}
		})
	}
}
