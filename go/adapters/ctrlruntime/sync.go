// Package ctrlruntime syncs objects through a controller-runtime client.
//
// [Sync] takes a desired object that was built from scratch. [CreateOrUpdate] replaces the
// function of that name in controllerutil. Both read through the client's cache, so a reconcile
// with nothing to write makes no request. Both write with the patch verb, not update.
//
// The helpers of k8s.io/apimachinery/pkg/api/errors, such as IsConflict, work on their errors.
//
// Both also work on controller-runtime's fake client. The package permadifftest has a closer
// imitation of a server, and an assertion that a reconciler converges.
package ctrlruntime

import (
	"context"
	"errors"
	"reflect"

	permadiff "github.com/permadiff/permadiff/go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// Sync is [permadiff.Comparer.Sync] through a controller-runtime client. Whatever the operator
// once set and desired now lacks is removed. Desired is not changed.
func Sync(
	ctx context.Context, comparer *permadiff.Comparer, c client.Client, desired client.Object, options ...permadiff.Option,
) (*permadiff.Outcome, error) {
	kind, err := c.GroupVersionKindFor(desired)
	if err != nil {
		return nil, err
	}
	live := reflect.New(reflect.TypeOf(desired).Elem()).Interface().(client.Object)
	live.GetObjectKind().SetGroupVersionKind(kind)
	if err := c.Get(ctx, client.ObjectKeyFromObject(desired), live); apierrors.IsNotFound(err) {
		live = nil
	} else if err != nil {
		return nil, err
	}
	return sync(ctx, comparer, &sender{client: c}, desired, live, options)
}

// CreateOrUpdate works like [controllerutil.CreateOrUpdate]: it reads the live object into
// object, calls mutate, and leaves the stored object there. But it writes only if the result
// differs in meaning, so mutate may assign a whole spec without defaults or webhooks causing
// a write at every call.
//
// A field that mutate drops is removed only if the operator set it, or a rule enforces it.
// As mutate may have read the live object, a conflict is returned rather than retried.
func CreateOrUpdate(
	ctx context.Context, comparer *permadiff.Comparer, c client.Client, object client.Object,
	mutate controllerutil.MutateFn, options ...permadiff.Option,
) (controllerutil.OperationResult, error) {
	key := client.ObjectKeyFromObject(object)
	var live client.Object
	writer := &sender{client: c}
	if err := c.Get(ctx, key, object); err == nil {
		live = object.DeepCopyObject().(client.Object)
		writer.expectedVersion = live.GetResourceVersion()
	} else if !apierrors.IsNotFound(err) {
		return controllerutil.OperationResultNone, err
	}
	if mutate != nil {
		if err := mutate(); err != nil {
			return controllerutil.OperationResultNone, err
		}
	}
	if client.ObjectKeyFromObject(object) != key {
		return controllerutil.OperationResultNone, errors.New("permadiff: mutate must not change the object's name or namespace")
	}

	options = append([]permadiff.Option{permadiff.MaxAttempts(1), permadiff.EditsLive(true)}, options...)
	outcome, err := sync(ctx, comparer, writer, object, live, options)
	if err != nil {
		return controllerutil.OperationResultNone, err
	}
	// A refused create leaves no stored object.
	if live != nil || outcome.Action != permadiff.ActionRefused {
		err = outcome.Object(object)
	}
	return resultOf(outcome.Action), err
}

func sync(
	ctx context.Context, comparer *permadiff.Comparer, writer *sender, desired, live client.Object, options []permadiff.Option,
) (*permadiff.Outcome, error) {
	// Only the scheme knows the group of a typed custom resource.
	kind, err := writer.client.GroupVersionKindFor(desired)
	if err != nil {
		return nil, err
	}
	if desired.GetObjectKind().GroupVersionKind() != kind {
		// Only TypeMeta changes, so a shallow copy will do.
		copied := reflect.New(reflect.TypeOf(desired).Elem())
		copied.Elem().Set(reflect.ValueOf(desired).Elem())
		desired = copied.Interface().(client.Object)
		desired.GetObjectKind().SetGroupVersionKind(kind)
	}
	return comparer.Sync(ctx, writer, desired, append([]permadiff.Option{permadiff.Live(live)}, options...)...)
}

func resultOf(action permadiff.Action) controllerutil.OperationResult {
	switch action {
	case permadiff.ActionCreated:
		return controllerutil.OperationResultCreated
	case permadiff.ActionPatched, permadiff.ActionScaled, permadiff.ActionReplaced:
		return controllerutil.OperationResultUpdated
	default:
		return controllerutil.OperationResultNone
	}
}
