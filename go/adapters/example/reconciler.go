package main

import (
	"context"
	"fmt"

	permadiff "github.com/permadiff/permadiff/go"
	"github.com/permadiff/permadiff/go/adapters/ctrlruntime"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// +kubebuilder:rbac:groups=example.com,resources=databases,verbs=get;list;watch
// +kubebuilder:rbac:groups=example.com,resources=databases/status;databases/finalizers,verbs=update

// Sync reads through the cache, and writes with create and patch, never with update.
// +kubebuilder:rbac:groups="",resources=configmaps;services,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=apps,resources=statefulsets/scale,verbs=patch

// For AllowReplace:
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=delete
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=list;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list

// For PublishEvents:
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create

// conditionSynced tells whether a Database's children are as its spec asks.
const conditionSynced = "Synced"

type reconciler struct {
	client.Client
	comparer *permadiff.Comparer
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	database := &Database{}
	if err := r.Get(ctx, request.NamespacedName, database); err != nil || !database.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	postponed, err := r.syncChildren(ctx, database)

	// Writing the status only when it changes keeps the operator quiet.
	if meta.SetStatusCondition(&database.Status.Conditions, conditionOf(database, postponed, err)) {
		if err := r.Status().Update(ctx, database); err != nil {
			return reconcile.Result{}, err
		}
	}
	if err != nil && !permadiff.IsRetryable(err) {
		// Only an edit can help, and that brings another reconcile.
		err = reconcile.TerminalError(err)
	}
	return reconcile.Result{}, err
}

func (r *reconciler) syncChildren(ctx context.Context, database *Database) (postponed []permadiff.Change, _ error) {
	config := desiredConfig(database)
	checksum, err := r.comparer.Checksum(ctx, config)
	if err != nil {
		return nil, err
	}
	for _, child := range []client.Object{config, desiredService(database)} {
		if _, err := r.sync(ctx, database, child); err != nil {
			return nil, err
		}
	}
	return r.sync(ctx, database, desiredStatefulSet(database, checksum),
		permadiff.Autoscaled(database.Spec.Autoscaled),
		permadiff.AllowReplace(database.Spec.AllowReplace),
		permadiff.PostponeReplacement(!database.Spec.AllowReplace))
}

func (r *reconciler) sync(ctx context.Context, database *Database, child client.Object, options ...permadiff.Option) (postponed []permadiff.Change, _ error) {
	if err := controllerutil.SetControllerReference(database, child, r.Scheme()); err != nil {
		return nil, err
	}
	outcome, err := ctrlruntime.Sync(ctx, r.comparer, r.Client, child, options...)
	if err != nil {
		return nil, err
	}
	if outcome.Action != permadiff.ActionUnchanged {
		log.FromContext(ctx).Info(outcome.String())
	}
	return outcome.Postponed, nil
}

func conditionOf(database *Database, postponed []permadiff.Change, err error) metav1.Condition {
	condition := metav1.Condition{Type: conditionSynced, Status: metav1.ConditionFalse, ObservedGeneration: database.Generation}
	switch {
	case permadiff.IsRetryable(err):
		// A message that varies from try to try would cause a write, and so a reconcile, each time.
		condition.Reason, condition.Message = "Retrying", string(permadiff.KindOf(err))
	case err != nil:
		condition.Reason, condition.Message = "Failed", err.Error()
	case len(postponed) > 0:
		condition.Reason, condition.Message = "ReplacementNeeded", fmt.Sprintf("set spec.allowReplace to change %s", postponed[0])
	default:
		condition.Status, condition.Reason = metav1.ConditionTrue, "InSync"
	}
	return condition
}
