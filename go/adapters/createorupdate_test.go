package adapters_test

import (
	"errors"
	"testing"

	permadiff "github.com/permadiff/permadiff/go"
	"github.com/permadiff/permadiff/go/adapters/ctrlruntime"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

func TestCreateOrUpdateIsQuietWhereTheOriginalWrites(t *testing.T) {
	c := newCluster(t)
	c.admit(roundCPU)
	comparer, operator, desired := c.comparer(), c.client(), c.database()
	var object *appsv1.StatefulSet
	mutate := func() error {
		object.Spec = *desired.Spec.DeepCopy()
		return nil
	}
	expect := func(want controllerutil.OperationResult) {
		t.Helper()
		c.writes.Store(0)
		var result controllerutil.OperationResult
		c.check(retry.RetryOnConflict(patiently, func() (err error) {
			object = &appsv1.StatefulSet{ObjectMeta: desired.ObjectMeta}
			result, err = ctrlruntime.CreateOrUpdate(ctx, comparer, operator, object, mutate)
			return err
		}))
		if wrote := c.writes.Load() > 0; result != want || wrote != (want != controllerutil.OperationResultNone) {
			t.Fatalf("%s with %d writes, want %s", result, c.writes.Load(), want)
		}
		if cpu := object.Spec.Template.Spec.Containers[0].Resources.Requests.Cpu(); cpu.String() != "250m" {
			t.Fatalf("the object is not the stored one: cpu %s", cpu)
		}
	}
	expect(controllerutil.OperationResultCreated)
	expect(controllerutil.OperationResultNone)

	desired.Spec.Template.Spec.Containers = desired.Spec.Template.Spec.Containers[:1]
	expect(controllerutil.OperationResultUpdated)
	if containers := c.liveDatabase().Spec.Template.Spec.Containers; len(containers) != 1 {
		t.Errorf("the sidecar stayed: %v", containers)
	}
	expect(controllerutil.OperationResultNone)

	if _, err := controllerutil.CreateOrUpdate(ctx, operator, object, mutate); c.writes.Load() != 1 {
		t.Errorf("controllerutil made %d writes, want 1 (%v)", c.writes.Load(), err)
	}
}

func TestCreateOrUpdateShowsMutateTheLiveObject(t *testing.T) {
	c := newCluster(t)
	comparer, operator := c.comparer(), c.client()
	sync := func(edit func(*corev1.Secret) error) (*corev1.Secret, error) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "login"}}
		_, err := ctrlruntime.CreateOrUpdate(ctx, comparer, operator, secret, func() error { return edit(secret) })
		return secret, err
	}
	generateOnce := func(secret *corev1.Secret) error {
		if secret.Data == nil {
			secret.Data = map[string][]byte{"password": []byte(rand.String(16)), "hint": []byte("none")}
		}
		return nil
	}
	first, err := sync(generateOnce)
	c.check(err)
	second, err := sync(generateOnce)
	c.check(err)
	if second.ResourceVersion != first.ResourceVersion {
		t.Error("the password was written again")
	}

	third, err := sync(func(secret *corev1.Secret) error {
		delete(secret.Data, "hint")
		return nil
	})
	if c.check(err); len(third.Data) != 1 {
		t.Errorf("%d keys, want 1", len(third.Data))
	}

	_, err = sync(func(secret *corev1.Secret) error {
		secret.Data["password"] = []byte("based on a stale read")
		return c.admin.Patch(ctx, first, client.RawPatch(types.MergePatchType, []byte(`{"stringData": {"password": "rotated"}}`)))
	})
	if !apierrors.IsConflict(err) {
		t.Errorf("a concurrent edit: %v", err)
	}
	failure := errors.New("no entropy")
	if _, err := sync(func(*corev1.Secret) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("mutate's error: %v", err)
	}
	if _, err := sync(func(secret *corev1.Secret) error { secret.Name = "other"; return nil }); err == nil {
		t.Error("a rename was accepted")
	}
}

func TestCreateOrUpdateKeepsAnotherManagersFieldUnlessARuleEnforcesIt(t *testing.T) {
	c := newCluster(t)
	comparer, operator := c.comparer(), c.client()
	key := metav1.ObjectMeta{Namespace: c.namespace, Name: "settings"}
	c.create(&corev1.ConfigMap{ObjectMeta: key, Data: map[string]string{"theirs": "1"}})
	keysAfter := func(options ...permadiff.Option) int {
		settings := &corev1.ConfigMap{ObjectMeta: key}
		_, err := ctrlruntime.CreateOrUpdate(ctx, comparer, operator, settings, func() error {
			settings.Data = map[string]string{"ours": "1"}
			return nil
		}, options...)
		c.check(err)
		return len(settings.Data)
	}
	enforce := permadiff.Rules("rules", "{apiVersion: permadiff/v1, kind: Rules, rules: [{enforce: [data]}]}")
	if plain, enforced := keysAfter(), keysAfter(enforce); plain != 2 || enforced != 1 {
		t.Errorf("%d keys, then %d under the rule", plain, enforced)
	}
}
