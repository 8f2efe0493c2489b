package main

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// A Database is a PostgreSQL StatefulSet with its settings. crd.yaml defines it for the server.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   DatabaseSpec   `json:"spec"`
	Status DatabaseStatus `json:"status,omitempty"`
}

// DatabaseSpec is what a user asks for.
type DatabaseSpec struct {
	Image    string `json:"image"`
	Replicas int32  `json:"replicas"`
	// Autoscaled leaves the number of pods to an autoscaler once the database exists.
	Autoscaled bool              `json:"autoscaled,omitempty"`
	Storage    resource.Quantity `json:"storage"`
	// Settings go into postgresql.conf.
	Settings map[string]string `json:"settings,omitempty"`
	// AllowReplace lets the StatefulSet be replaced, as a new Storage needs.
	AllowReplace bool `json:"allowReplace,omitempty"`
}

// DatabaseStatus is what the operator reports.
type DatabaseStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DatabaseList is a list of Databases.
type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Database `json:"items"`
}

// DeepCopyObject is what controller-gen would generate in a project of your own.
func (d *Database) DeepCopyObject() runtime.Object {
	copied := *d
	copied.ObjectMeta = *d.ObjectMeta.DeepCopy()
	copied.Spec.Storage, copied.Spec.Settings = d.Spec.Storage.DeepCopy(), maps.Clone(d.Spec.Settings)
	copied.Status.Conditions = slices.Clone(d.Status.Conditions)
	return &copied
}

// DeepCopyObject copies the list and its items.
func (l *DatabaseList) DeepCopyObject() runtime.Object {
	copied := &DatabaseList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, *l.Items[i].DeepCopyObject().(*Database))
	}
	return copied
}

func newScheme() *runtime.Scheme {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(version, &Database{}, &DatabaseList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}
