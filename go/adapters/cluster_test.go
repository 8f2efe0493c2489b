package adapters_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	permadiff "github.com/permadiff/permadiff/go"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var ctx = context.Background()

// patiently outlasts the StatefulSet controller, whose status updates conflict with other writes.
var patiently = wait.Backoff{Steps: 50, Duration: 100 * time.Millisecond}

// A cluster is one test's namespace on the control plane of scripts/with-cluster.
type cluster struct {
	*testing.T
	namespace string
	// admin plays everyone but the operator.
	admin client.Client
	// config is the operator's. Its requests are counted.
	config           *rest.Config
	requests, writes atomic.Int32
}

func newCluster(t *testing.T) *cluster {
	directory := os.Getenv("CLUSTER_DIR")
	if directory == "" {
		t.Skip("needs a cluster: run scripts/test-go")
	}
	t.Parallel()
	c := &cluster{T: t}
	var err error
	c.config, err = clientcmd.BuildConfigFromFlags("", filepath.Join(directory, "kubeconfig"))
	c.check(err)
	c.config.QPS, c.config.Burst = 100, 100
	c.config.WarningHandler = rest.NoWarnings{}
	c.admin, err = client.New(c.config, client.Options{})
	c.check(err)
	c.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counter{c, next} })

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "go-"}}
	c.create(namespace)
	c.namespace = namespace.Name
	return c
}

type counter struct {
	cluster *cluster
	next    http.RoundTripper
}

func (c counter) RoundTrip(request *http.Request) (*http.Response, error) {
	c.cluster.requests.Add(1)
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		c.cluster.writes.Add(1)
	}
	return c.next.RoundTrip(request)
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// create makes an object that is deleted when the test ends.
func (c *cluster) create(object client.Object) {
	c.Helper()
	c.check(c.admin.Create(ctx, object))
	c.Cleanup(func() { c.check(client.IgnoreNotFound(c.admin.Delete(ctx, object))) })
}

func (c *cluster) eventually(condition func() bool) {
	c.Helper()
	c.check(wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		return condition(), nil
	}))
}

func (c *cluster) comparer(options ...permadiff.Option) *permadiff.Comparer {
	comparer, err := permadiff.New(append(options, permadiff.FieldManager("operator"))...)
	c.check(err)
	return comparer
}

// database is a StatefulSet as an operator builds it: without TypeMeta or defaults.
func (c *cluster) database() *appsv1.StatefulSet {
	labels := map[string]string{"app": "db"}
	requests := corev1.ResourceList{"cpu": resource.MustParse("0.1"), "memory": resource.MustParse("0.5Gi")}
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: "db"},
		Spec: appsv1.StatefulSetSpec{
			Replicas:    ptr.To[int32](1),
			ServiceName: "db",
			Selector:    &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{Containers: []corev1.Container{
					{Name: "db", Image: "db:1", Resources: corev1.ResourceRequirements{Requests: requests}},
					{Name: "exporter", Image: "exporter:1"},
				}},
			},
		},
	}
}

func (c *cluster) liveDatabase() *appsv1.StatefulSet {
	c.Helper()
	live := &appsv1.StatefulSet{}
	c.check(c.admin.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: "db"}, live))
	return live
}

// admit applies a JSON patch to every StatefulSet that is written in the namespace.
func (c *cluster) admit(patch string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: []byte(patch), PatchType: ptr.To(admissionv1.PatchTypeJSONPatch),
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	c.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})

	probe := func() []byte {
		object := c.database()
		object.Name = "probe"
		c.check(c.admin.Create(ctx, object, client.DryRunAll))
		spec, err := json.Marshal(object.Spec)
		c.check(err)
		return spec
	}
	unchanged := probe()
	c.create(&registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: c.namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:                    "test.example.com",
			AdmissionReviewVersions: []string{"v1"},
			ClientConfig:            registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: certificate},
			SideEffects:             ptr.To(registrationv1.SideEffectClassNone),
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: c.namespace}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"statefulsets"}},
			}},
		}},
	})
	c.eventually(func() bool { return !bytes.Equal(probe(), unchanged) })
}

const roundCPU = `[{"op": "add", "path": "/spec/template/spec/containers/0/resources/requests/cpu", "value": "250m"}]`
