package permadifftest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/permadiff/permadiff/go/adapters/permadifftest"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var ctx = context.Background()

func newClient(t *testing.T, admissions ...permadifftest.Admission) *permadifftest.Client {
	scheme := k8sruntime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	return permadifftest.NewClient(fake.NewClientBuilder().WithScheme(scheme), admissions...)
}

// A witness takes the place of a test that is expected to fail.
type witness struct {
	testing.TB
	failure string
}

func (w *witness) Fatalf(format string, args ...any) {
	w.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func failureOf(t *testing.T, c *permadifftest.Client, work func(client.Client) error) string {
	w, done := &witness{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		permadifftest.Converges(w, c, reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, work(c)
		}), reconcile.Request{})
	}()
	<-done
	return w.failure
}

func service() *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}
}

func writing(edit func(*corev1.Service)) func(client.Client) error {
	return func(c client.Client) error {
		object := service()
		_, err := controllerutil.CreateOrUpdate(ctx, c, object, func() error { edit(object); return nil })
		return err
	}
}

func addLabel(object client.Object) { object.SetLabels(map[string]string{"added": "by a webhook"}) }

func TestEachKindOfLoopFailsTheTest(t *testing.T) {
	ports := map[string]int32{"a": 1, "b": 2, "c": 3, "d": 4}
	for want, work := range map[string]func(client.Client) error{
		"spec.ports, which is only reordered": writing(func(s *corev1.Service) {
			s.Spec.Ports = nil
			for name, port := range ports {
				s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: name, Port: port})
			}
		}),
		"metadata.annotations.at": writing(func(s *corev1.Service) { s.Annotations = map[string]string{"at": time.Now().Format(time.RFC3339)} }),
		"nothing changed":         writing(func(s *corev1.Service) { s.Labels = nil }),
		"deleted and created v1 Service shop/db": func(c client.Client) error {
			return errors.Join(client.IgnoreNotFound(c.Delete(ctx, service())), c.Create(ctx, service()))
		},
		"(status)": func(c client.Client) error {
			object := service()
			_, err := controllerutil.CreateOrUpdate(ctx, c, object, func() error { return nil })
			object.Status.LoadBalancer.Ingress = append(object.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{Hostname: "a"})
			return errors.Join(err, c.Status().Update(ctx, object))
		},
		"created example.com/v1 Widget": func(c client.Client) error {
			return c.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"generateName": "w-"},
			}})
		},
		"still fails: no luck": func(client.Client) error { return errors.New("no luck") },
		"wrote nothing":        func(client.Client) error { return nil },
	} {
		if got := failureOf(t, newClient(t, addLabel), work); !strings.Contains(got, want) {
			t.Errorf("want %q in %q", want, got)
		}
	}
}

func TestAReconcilerThatSettlesPasses(t *testing.T) {
	if got := failureOf(t, newClient(t, addLabel), writing(func(s *corev1.Service) { s.Spec.ClusterIP = "None" })); got != "" {
		t.Error(got)
	}
}

func TestDryRunsAnswerAsAServerDoesAndStoreNothing(t *testing.T) {
	c, object := newClient(t, addLabel), service()
	key := client.ObjectKeyFromObject(object)
	if err := c.Create(ctx, object, client.DryRunAll); err != nil || len(object.Labels) != 1 || !apierrors.IsNotFound(c.Get(ctx, key, service())) {
		t.Errorf("create: %v, %v", object, err)
	}
	object = service()
	object.Spec.ClusterIP = "10.0.0.1"
	if err := c.Create(ctx, object); err != nil || object.UID == "" || !apierrors.IsAlreadyExists(c.Create(ctx, service(), client.DryRunAll)) {
		t.Errorf("a second create: %v, %v", object, err)
	}

	patch := func(text string) (*corev1.Service, error) {
		answer := service()
		return answer, c.Patch(ctx, answer, client.RawPatch(types.MergePatchType, []byte(text)), client.DryRunAll)
	}
	if answer, err := patch(`{"spec": {"selector": {"a": "b"}}}`); err != nil || len(answer.Spec.Selector) != 1 || answer.ResourceVersion != object.ResourceVersion {
		t.Errorf("patch: %v, %v", answer, err)
	}
	if _, err := patch(`{"spec": {"clusterIP": "10.0.0.2"}}`); !apierrors.IsInvalid(err) {
		t.Errorf("an immutable field: %v", err)
	}
	if _, err := patch(`{"metadata": {"resourceVersion": "77"}}`); !apierrors.IsConflict(err) {
		t.Errorf("a stale version: %v", err)
	}
	if err := c.Get(ctx, key, object); err != nil || object.Spec.Selector != nil {
		t.Errorf("stored %v, %v", object, err)
	}
}
