package ctrlruntime_test

import (
	"context"
	"log"

	permadiff "github.com/permadiff/permadiff/go"
	"github.com/permadiff/permadiff/go/adapters/ctrlruntime"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A reconciler holds these.
var (
	comparer *permadiff.Comparer
	cluster  client.Client
)

func ExampleSync() {
	desired := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 5432}}},
	}
	outcome, err := ctrlruntime.Sync(context.Background(), comparer, cluster, desired)
	if err != nil {
		log.Fatal(err)
	}
	log.Print(outcome)
}

func ExampleCreateOrUpdate() {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}
	result, err := ctrlruntime.CreateOrUpdate(context.Background(), comparer, cluster, service, func() error {
		service.Spec = corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 5432}}}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	log.Print(result, service.Spec.ClusterIP)
}
