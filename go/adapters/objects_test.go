package adapters_test

import (
	"reflect"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestEveryBuiltInTypeIsKnownWithoutTypeMeta(t *testing.T) {
	var comparer permadiff.Comparer
	checked := 0
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		object, isObject := reflect.New(goType).Interface().(client.Object)
		if !isObject {
			continue
		}
		object.SetName("example")
		report, err := comparer.Compare(ctx, object, object)
		if err != nil {
			t.Errorf("%s: %v", kind, err)
		} else if report.APIVersion != kind.GroupVersion().String() || report.Kind != kind.Kind || report.Verdict != permadiff.InSync {
			t.Errorf("%s: got %s %s", kind, report.APIVersion, report)
		}
		checked++
	}
	if checked < 100 {
		t.Errorf("only %d types were checked", checked)
	}
}

func TestAnOperatorThatSendsItsOwnWrites(t *testing.T) {
	c := newCluster(t)
	comparer, desired, created := c.comparer(), c.database(), c.database()
	c.check(comparer.Stamp(ctx, created))
	c.check(c.admin.Create(ctx, created))

	converge := func(write func(*permadiff.Plan) error) {
		t.Helper()
		c.check(retry.RetryOnConflict(patiently, func() error {
			plan, err := comparer.Plan(ctx, desired, c.liveDatabase())
			if c.check(err); plan.Report.Verdict != permadiff.Roll {
				t.Fatalf("before the write: %s", plan)
			}
			return write(plan)
		}))
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(c.liveDatabase())
		c.check(err)
		for _, live := range []any{c.liveDatabase(), *c.liveDatabase(), content, unstructured.Unstructured{Object: content}} {
			report, err := comparer.Compare(ctx, desired, live)
			if c.check(err); report.Verdict != permadiff.InSync {
				t.Fatalf("after the write, as %T: %s", live, report)
			}
		}
	}

	// Another field manager made the object, so only the stamp shows that this is a removal.
	desired.Spec.Template.Spec.Containers = desired.Spec.Template.Spec.Containers[:1]
	converge(func(plan *permadiff.Plan) error {
		return c.admin.Patch(ctx, c.database(), client.RawPatch(types.JSONPatchType, plan.Patch()), client.FieldOwner("operator"))
	})
	desired.Spec.Template.Spec.Containers[0].Image = "db:2"
	converge(func(plan *permadiff.Plan) error {
		var merged appsv1.StatefulSet
		c.check(plan.Merged(&merged))
		return c.admin.Update(ctx, &merged, client.FieldOwner("operator"))
	})
}
