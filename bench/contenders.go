package main

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"

	argo "github.com/argoproj/gitops-engine/pkg/diff"
	objectmatcher "github.com/cisco-open/k8s-objectmatcher/patch"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	permadiff "github.com/permadiff/permadiff/go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// A comparison answers whether a write is needed. It is all that is timed.
type comparison func() (changed bool, err error)

// A contender prepares a pair in the form that its users would have at hand.
type contender struct {
	name    string
	prepare func(context.Context, pair) (comparison, error)
}

const (
	permadiffGo    = "permadiff, Go"
	deepDerivative = "DeepDerivative"
)

// offline lists those who need no server. For accuracy, strategic merge gets a second step.
func offline(forAccuracy bool) []contender {
	return []contender{
		{permadiffGo, preparePermadiff},
		{deepDerivative, prepareDeepDerivative},
		{"Three-way strategic merge", func(_ context.Context, p pair) (comparison, error) {
			return prepareThreeWay(p, forAccuracy)
		}},
		{"k8s-objectmatcher", prepareObjectmatcher},
		{"Argo CD (gitops-engine 0.7.3)", prepareArgo},
	}
}

func typedPair(desired, live *object) (runtime.Object, runtime.Object, error) {
	typedDesired, desiredErr := typed(desired)
	typedLive, liveErr := typed(live)
	return typedDesired, typedLive, errors.Join(desiredErr, liveErr)
}

func preparePermadiff(ctx context.Context, p pair) (comparison, error) {
	settings := []permadiff.Option{permadiff.FieldManager(owner)}
	if p.crd != nil {
		settings = append(settings, permadiff.CRD(p.crd))
	}
	var evidence []permadiff.Option
	if p.givesPrevious {
		evidence = append(evidence, permadiff.Previous(p.previous))
	}
	comparer, optionsErr := permadiff.New(settings...)
	desired, live, err := typedPair(p.desired, p.live)
	return func() (bool, error) {
		report, err := comparer.Compare(ctx, desired, live, evidence...)
		return err == nil && len(report.Changes) > 0, err
	}, errors.Join(optionsErr, err)
}

// prepareSteadySync repeats one sync, through a client that fails every request.
func prepareSteadySync(ctx context.Context, p pair) (comparison, error) {
	comparer, optionsErr := permadiff.New(permadiff.FieldManager(owner))
	desired, live, err := typedPair(p.desired, p.live)
	noServer := permadiff.ClientFunc(func(context.Context, permadiff.Request) (permadiff.Reply, error) {
		return permadiff.Reply{}, errors.New("a steady sync made a request")
	})
	return func() (bool, error) {
		outcome, err := comparer.Sync(ctx, noServer, desired, permadiff.Live(live))
		return err == nil && outcome.Action != permadiff.ActionUnchanged, err
	}, errors.Join(optionsErr, err)
}

// prepareDeepDerivative compares labels, annotations and everything beside metadata and status.
func prepareDeepDerivative(_ context.Context, p pair) (comparison, error) {
	desired, live, err := typedPair(withoutStatus(p.desired), withoutStatus(withoutEvidence(p.live)))
	if err != nil {
		return nil, err
	}
	desiredParts, liveParts := writtenParts(desired), writtenParts(live)
	return func() (bool, error) { return !equality.Semantic.DeepDerivative(desiredParts, liveParts), nil }, nil
}

func writtenParts(o runtime.Object) []any {
	if untyped, ok := o.(*object); ok {
		return []any{content(untyped).Object}
	}
	metadata, _ := meta.Accessor(o) // Every kind has metadata.
	parts := []any{metadata.GetLabels(), metadata.GetAnnotations()}
	for field, value := range reflect.ValueOf(o).Elem().Fields() {
		if !field.Anonymous && field.Name != "Status" {
			parts = append(parts, value.Interface())
		}
	}
	return parts
}

// prepareThreeWay computes the patch that `kubectl apply` would. A patch that is not empty may
// still change nothing; to confirm is to apply it and look, which is slower but more accurate.
func prepareThreeWay(p pair, confirm bool) (comparison, error) {
	applied, err := p.liveAsApplied()
	if err != nil {
		return nil, err
	}
	previous := []byte(applied.GetAnnotations()[corev1.LastAppliedConfigAnnotation])
	manifest := withoutStatus(p.desired)
	if manifest.GetAnnotations() == nil {
		manifest.SetAnnotations(map[string]string{}) // As kubectl does, to keep its annotation.
	}
	live, err := typed(applied)
	if err != nil {
		return nil, err
	}
	merger, err := mergerFor(live)
	return func() (bool, error) {
		desired, desiredErr := json.Marshal(manifest.Object)
		current, liveErr := json.Marshal(live)
		patch, err := merger.create(previous, desired, current)
		if err := errors.Join(desiredErr, liveErr, err); err != nil || string(patch) == "{}" {
			return false, err
		}
		if !confirm {
			return true, nil
		}
		patched, err := merger.apply(current, patch)
		if err != nil {
			return false, err
		}
		after := reflect.New(reflect.TypeOf(live).Elem()).Interface()
		err = json.Unmarshal(patched, after)
		return !equality.Semantic.DeepEqual(after, live), err
	}, err
}

type merger struct {
	create func(previous, desired, live []byte) ([]byte, error)
	apply  func(live, patch []byte) ([]byte, error)
}

// mergerFor falls back to JSON merge patches for custom resources, as kubectl does.
func mergerFor(live runtime.Object) (merger, error) {
	if _, ok := live.(*object); ok {
		return merger{func(previous, desired, live []byte) ([]byte, error) {
			return jsonmergepatch.CreateThreeWayJSONMergePatch(previous, desired, live)
		}, jsonpatch.MergePatch}, nil
	}
	schema, err := strategicpatch.NewPatchMetaFromStruct(live)
	return merger{func(previous, desired, live []byte) ([]byte, error) {
		return strategicpatch.CreateThreeWayMergePatch(previous, desired, live, schema, true)
	}, func(live, patch []byte) ([]byte, error) {
		return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, schema)
	}}, err
}

func prepareObjectmatcher(_ context.Context, p pair) (comparison, error) {
	previous, err := typed(p.previous)
	if err == nil {
		err = objectmatcher.DefaultAnnotator.SetLastAppliedAnnotation(previous)
	}
	if err != nil {
		return nil, err
	}
	metadata, _ := meta.Accessor(previous)
	evidence := metadata.GetAnnotations()[objectmatcher.LastAppliedConfig]
	desired, live, err := typedPair(p.desired, annotated(withoutEvidence(p.live), objectmatcher.LastAppliedConfig, evidence))
	options := []objectmatcher.CalculateOption{objectmatcher.IgnoreStatusFields()}
	if p.live.GetKind() == "StatefulSet" {
		options = append(options, objectmatcher.IgnoreVolumeClaimTemplateTypeMetaAndStatus())
	}
	return func() (bool, error) {
		result, err := objectmatcher.DefaultPatchMaker.Calculate(live, desired, options...)
		return err == nil && !result.IsEmpty(), err
	}, err
}

func prepareArgo(_ context.Context, p pair) (comparison, error) {
	applied, err := p.liveAsApplied()
	desired, live := withoutStatus(p.desired), withoutStatus(applied)
	options := []argo.Option{argo.WithLogr(logr.Discard()), argo.IgnoreAggregatedRoles(true)}
	return func() (bool, error) {
		result, err := argo.Diff(desired, live, options...)
		return err == nil && result.Modified, err
	}, err
}
