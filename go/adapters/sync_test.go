package adapters_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
	"github.com/permadiff/permadiff/go/adapters/clientgo"
	"github.com/permadiff/permadiff/go/adapters/ctrlruntime"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An operator syncs through one of the adapters.
type operator struct {
	*cluster
	adapter  string
	comparer *permadiff.Comparer
}

func withEachAdapter(t *testing.T, test func(*operator)) {
	for _, adapter := range []string{"http", "typed", "dynamic", "controller-runtime"} {
		t.Run(adapter, func(t *testing.T) {
			c := newCluster(t)
			test(&operator{c, adapter, c.comparer()})
		})
	}
}

func (o *operator) sync(desired client.Object, options ...permadiff.Option) (*permadiff.Outcome, error) {
	var sender permadiff.Client
	switch o.adapter {
	case "http":
		transport, err := rest.TransportFor(o.config)
		o.check(err)
		sender = permadiff.NewHTTPClient(o.config.Host, transport)
	case "typed":
		var err error
		sender, err = clientgo.Typed(kubernetes.NewForConfigOrDie(o.config).AppsV1())
		o.check(err)
	case "dynamic":
		sender = clientgo.Dynamic(dynamic.NewForConfigOrDie(o.config), o.admin.RESTMapper())
	default:
		return ctrlruntime.Sync(ctx, o.comparer, o.client(), desired, options...)
	}
	return o.comparer.Sync(ctx, sender, desired, options...)
}

func (c *cluster) client() client.Client {
	operator, err := client.New(c.config, client.Options{Mapper: c.admin.RESTMapper()})
	c.check(err)
	return operator
}

// expect syncs, and checks the action and, unless it is one that writes, that nothing was written.
func (o *operator) expect(action permadiff.Action, desired client.Object, options ...permadiff.Option) *permadiff.Outcome {
	o.Helper()
	o.writes.Store(0)
	// The StatefulSet controller's status updates conflict with the first writes.
	outcome, err := o.sync(desired, append(options, permadiff.MaxAttempts(10))...)
	o.check(err)
	if outcome.Action != action {
		o.Fatalf("want %s, got %s", action, outcome)
	}
	switch action {
	case permadiff.ActionUnchanged, permadiff.ActionAbsorbed, permadiff.ActionPostponed, permadiff.ActionRefused:
		if writes := o.writes.Load(); writes != 0 {
			o.Fatalf("%d writes for %s", writes, outcome)
		}
	}
	return outcome
}

func TestEditsLandAndForeignFieldsStay(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		desired := o.database()
		o.expect(permadiff.ActionCreated, desired)
		if !equality.Semantic.DeepEqual(desired, o.database()) {
			o.Error("the sync changed its argument")
		}
		restart := `{"spec": {"template": {"metadata": {"annotations": {"example.com/restarted": "now"}}}}}`
		o.check(o.admin.Patch(ctx, o.database(), client.RawPatch(types.MergePatchType, []byte(restart))))
		containers := desired.Spec.Template.Spec.Containers
		containers[0], containers[1] = containers[1], containers[0]
		o.expect(permadiff.ActionUnchanged, desired)

		containers[1].Image = "db:2"
		desired.Spec.Template.Spec.Containers = containers[1:]
		var stored appsv1.StatefulSet
		o.check(o.expect(permadiff.ActionPatched, desired).Object(&stored))
		template := o.liveDatabase().Spec.Template
		if len(template.Spec.Containers) != 1 || template.Spec.Containers[0].Image != "db:2" || template.Annotations["example.com/restarted"] != "now" {
			o.Errorf("wrong template: %v", template)
		}
		if !equality.Semantic.DeepEqual(stored.Spec.Template, template) {
			o.Errorf("the outcome holds another template: %v", stored.Spec.Template)
		}
		o.expect(permadiff.ActionUnchanged, desired)
	})
}

func TestQuietUnderAWebhookEvenAfterARestart(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		o.admit(roundCPU)
		o.expect(permadiff.ActionCreated, o.database())
		o.comparer = o.cluster.comparer()
		o.expect(permadiff.ActionUnchanged, o.database())
	})
}

func TestAdoptionUnderAWebhookIsRemembered(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		o.admit(roundCPU)
		o.check(o.admin.Create(ctx, o.database(), client.FieldOwner("operator")))
		_, err := o.sync(o.database(), permadiff.MaxAttempts(10))
		o.check(err)
		o.expect(permadiff.ActionUnchanged, o.database())
		if generation := o.liveDatabase().Generation; generation != 1 {
			o.Errorf("generation %d, want 1", generation)
		}
	})
}

func TestScalingDoesNotRollUnderANewWebhook(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		desired := o.database()
		o.expect(permadiff.ActionCreated, desired)
		template := o.liveDatabase().Spec.Template
		o.admit(roundCPU)
		desired.Spec.Replicas = ptr.To[int32](3)
		o.expect(permadiff.ActionScaled, desired)
		if live := o.liveDatabase(); *live.Spec.Replicas != 3 || !equality.Semantic.DeepEqual(live.Spec.Template, template) {
			o.Errorf("wrong spec: %v", live.Spec)
		}
	})
}

func TestWritesCanBeHeldBack(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		desired := o.database()
		o.expect(permadiff.ActionCreated, desired, permadiff.DryRun(true))
		o.expect(permadiff.ActionCreated, desired)

		desired.Spec.Template.Spec.Containers[0].Image = "db:2"
		o.expect(permadiff.ActionPatched, desired, permadiff.DryRun(true))
		var verdict permadiff.Verdict
		o.expect(permadiff.ActionRefused, desired, permadiff.BeforeWrite(func(_ context.Context, report *permadiff.Report) error {
			verdict = report.Verdict
			return permadiff.ErrSkip
		}))
		postponed := o.expect(permadiff.ActionPostponed, desired, permadiff.PostponeRoll(true)).Postponed
		if verdict != permadiff.Roll || len(postponed) != 1 || !strings.Contains(postponed[0].String(), "db:2") {
			o.Errorf("the hook saw %q; postponed: %v", verdict, postponed)
		}
		if generation := o.liveDatabase().Generation; generation != 1 {
			o.Errorf("generation %d, want 1", generation)
		}
	})
}

func TestReplacementKeepsThePod(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		desired := o.database()
		o.expect(permadiff.ActionCreated, desired)
		original, key := o.liveDatabase(), client.ObjectKey{Namespace: o.namespace, Name: "db-0"}
		var before, after corev1.Pod
		o.eventually(func() bool { return o.admin.Get(ctx, key, &before) == nil })

		desired.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		var failure *permadiff.SyncError
		if _, err := o.sync(desired); !errors.Is(err, permadiff.ErrReplacementNeeded) || !errors.As(err, &failure) || !failure.Report.NeedsReplacement {
			o.Fatalf("without AllowReplace: %v", err)
		}
		o.expect(permadiff.ActionReplaced, desired, permadiff.AllowReplace(true))
		o.check(o.admin.Get(ctx, key, &after))
		if o.liveDatabase().UID == original.UID || after.UID != before.UID {
			o.Error("want a new StatefulSet and the same pod")
		}
		o.expect(permadiff.ActionUnchanged, desired)
	})
}

func TestClusterScopedObject(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		role := &rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: "example:" + o.namespace},
			Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list"}}},
		}
		o.expect(permadiff.ActionCreated, role)
		o.Cleanup(func() { o.check(o.admin.Delete(ctx, role)) })
		role.Rules[0].Verbs = []string{"list", "get"}
		o.expect(permadiff.ActionUnchanged, role)
		role.Rules[0].Verbs = []string{"list"}
		o.expect(permadiff.ActionPatched, role)
	})
}

func TestUnknownFieldsAreRefused(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		settings := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": o.namespace, "name": "settings"},
		}}
		misspelt := settings.DeepCopy()
		misspelt.Object["date"] = map[string]any{"key": "value"}
		if _, err := o.sync(misspelt); !errors.Is(err, permadiff.ErrInvalid) {
			o.Errorf("create: %v", err)
		}
		o.expect(permadiff.ActionCreated, settings)
		if _, err := o.sync(misspelt); !errors.Is(err, permadiff.ErrInvalid) {
			o.Errorf("patch: %v", err)
		}
	})
}

func TestFailuresAreExplained(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		homeless := o.database()
		homeless.Namespace = ""
		if _, err := o.sync(homeless); err == nil || !strings.Contains(err.Error(), "namespace") {
			o.Errorf("no namespace: %v", err)
		}
		unknown := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "absent.example.com/v1", "kind": "Widget", "metadata": map[string]any{"namespace": o.namespace, "name": "w"},
		}}
		if _, err := o.sync(unknown); err == nil || !strings.Contains(err.Error(), "absent.example.com") {
			o.Errorf("unknown kind: %v", err)
		}

		o.config.Impersonate.UserName = "nobody"
		_, err := o.sync(o.database(), permadiff.Live(nil))
		if o.adapter != "controller-runtime" && !errors.Is(err, permadiff.ErrForbidden) || o.adapter != "http" && !apierrors.IsForbidden(err) {
			o.Errorf("no rights: %v", err)
		}
	})
}

// These Go types marshal a template with "creationTimestamp": null, which newer servers omit.
func TestATypedLiveObjectDoesNotMakeAnUpdateARoll(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		desired := o.database()
		o.expect(permadiff.ActionCreated, desired)
		o.eventually(func() bool { return o.liveDatabase().Status.Replicas == 1 })
		desired.Labels = map[string]string{"tier": "db"}
		outcome := o.expect(permadiff.ActionPatched, desired, permadiff.Live(o.liveDatabase()), permadiff.PostponeRoll(true))
		if outcome.Report.Verdict != permadiff.Update || outcome.Report.TemplateChanged {
			o.Errorf("got %s", outcome)
		}
	})
}

func TestAStaleLiveObjectLosesNoEdit(t *testing.T) {
	withEachAdapter(t, func(o *operator) {
		desired := o.database()
		o.expect(permadiff.ActionCreated, desired)
		stale := o.liveDatabase()
		o.requests.Store(0)
		o.expect(permadiff.ActionUnchanged, desired, permadiff.Live(stale))
		if requests := o.requests.Load(); requests != 0 && o.adapter != "controller-runtime" {
			o.Errorf("%d requests with nothing to write", requests)
		}

		label := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"team": "a"}}}`))
		o.check(o.admin.Patch(ctx, o.database(), label))
		desired.Labels = map[string]string{"tier": "db"}
		o.expect(permadiff.ActionPatched, desired, permadiff.Live(stale))
		if labels := o.liveDatabase().Labels; labels["team"] != "a" || labels["tier"] != "db" {
			o.Errorf("labels: %v", labels)
		}
	})
}

func TestAFakeTypedClientIsRefused(t *testing.T) {
	if _, err := clientgo.Typed((&fake.Clientset{}).AppsV1()); err == nil {
		t.Error("no error")
	}
}
