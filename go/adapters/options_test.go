package adapters_test

import (
	"slices"
	"strings"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
	"github.com/permadiff/permadiff/go/adapters/ctrlruntime"
	appsv1 "k8s.io/api/apps/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestEachWriteAndNothingElseHasAnEvent(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		o.comparer = o.cluster.comparer(permadiff.PublishEvents(true))
		o.expect(permadiff.ActionCreated, o.settings("app", map[string]string{"password": "hunter1"}))
		edited := o.settings("app", map[string]string{"password": "hunter2"})
		o.expect(permadiff.ActionPatched, edited, permadiff.DryRun(true))
		o.expect(permadiff.ActionPatched, edited)
		o.expect(permadiff.ActionUnchanged, edited)

		var events eventsv1.EventList
		o.check(o.admin.List(ctx, &events, client.InNamespace(o.namespace)))
		var seen []string
		for _, event := range events.Items {
			seen = append(seen, event.ReportingController+" on "+event.Regarding.Name+": "+event.Note)
		}
		slices.Sort(seen)
		if !slices.Equal(seen, []string{"operator on app: Created ConfigMap app", "operator on app: Updated ConfigMap app: data.password"}) {
			o.Errorf("got %q", seen)
		}
	})
}

func TestTheRestIsWrittenWhileAReplacementWaits(t *testing.T) {
	c := newCluster(t)
	o, desired := &operator{c, "controller-runtime", c.comparer()}, c.database()
	o.expect(permadiff.ActionCreated, desired)
	desired.Spec.ServiceName, desired.Spec.Replicas = "renamed", ptr.To[int32](2)

	_, err := o.sync(desired)
	if permadiff.KindOf(err) != permadiff.FailureReplacementNeeded || permadiff.IsRetryable(err) ||
		!strings.Contains(err.Error(), "AllowReplace(true)") || strings.Contains(err.Error(), "--") {
		t.Errorf("without the option: %v", err)
	}
	outcome := o.expect(permadiff.ActionPatched, desired, permadiff.PostponeReplacement(true))
	if !strings.HasSuffix(outcome.String(), `; postponed: spec.serviceName: "db" -> "renamed"`) || *o.liveDatabase().Spec.Replicas != 2 {
		t.Errorf("got %s", outcome)
	}
	o.expect(permadiff.ActionPostponed, desired, permadiff.PostponeReplacement(true))
}

func TestReplicasGoToAnAutoscalerAndBack(t *testing.T) {
	c := newCluster(t)
	o, desired := &operator{c, "controller-runtime", c.comparer()}, c.database()
	o.expect(permadiff.ActionCreated, desired)
	scale := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 4}}`))
	c.check(c.admin.SubResource("scale").Patch(ctx, c.parse("apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {namespace: %s, name: db}", c.namespace), scale))

	o.expect(permadiff.ActionUnchanged, desired, permadiff.Autoscaled(true))
	desired.Spec.Template.Spec.Containers[0].Image = "db:2"
	o.expect(permadiff.ActionPatched, desired, permadiff.Autoscaled(true))
	scaled := *o.liveDatabase().Spec.Replicas
	o.expect(permadiff.ActionPatched, desired)
	if back := *o.liveDatabase().Spec.Replicas; scaled != 4 || back != 1 {
		t.Errorf("%d replicas under the autoscaler, then %d", scaled, back)
	}
}

func TestAnEditLandsOnControllerRuntimesOwnFake(t *testing.T) {
	c := &cluster{T: t, namespace: "shop", admin: fake.NewClientBuilder().Build()}
	comparer, desired := c.comparer(permadiff.PublishEvents(true)), c.database()
	expect := func(want permadiff.Action, options ...permadiff.Option) appsv1.StatefulSetSpec {
		t.Helper()
		outcome, err := ctrlruntime.Sync(ctx, comparer, c.admin, desired, options...)
		if c.check(err); outcome.Action != want || len(outcome.Report.Notes) > 0 {
			t.Fatalf("want %s, got %s", want, outcome)
		}
		return c.liveDatabase().Spec
	}
	expect(permadiff.ActionCreated)
	expect(permadiff.ActionUnchanged)
	desired.Spec.Template.Spec.Containers = desired.Spec.Template.Spec.Containers[:1]
	foreseen, stored := expect(permadiff.ActionPatched, permadiff.DryRun(true)), expect(permadiff.ActionPatched)
	if len(foreseen.Template.Spec.Containers) != 2 || len(stored.Template.Spec.Containers) != 1 {
		t.Errorf("after the dry run: %v; after the write: %v", foreseen, stored)
	}
	expect(permadiff.ActionUnchanged)
}
