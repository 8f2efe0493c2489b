package main

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// These functions build each child from scratch. They never look at the live one.

const managedBy = "app.kubernetes.io/managed-by"

func childMeta(database *Database) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: database.Namespace, Name: database.Name, Labels: labelsOf(database)}
}

func labelsOf(database *Database) map[string]string {
	return map[string]string{managedBy: operatorName, "app.kubernetes.io/instance": database.Name}
}

// desiredConfig lists the settings in the random order of a map, which the rule in main.go allows.
func desiredConfig(database *Database) *corev1.ConfigMap {
	var file strings.Builder
	for name, value := range database.Spec.Settings {
		fmt.Fprintf(&file, "%s = '%s'\n", name, strings.ReplaceAll(value, "'", "''"))
	}
	return &corev1.ConfigMap{ObjectMeta: childMeta(database), Data: map[string]string{"postgresql.conf": file.String()}}
}

func desiredService(database *Database) *corev1.Service {
	return &corev1.Service{ObjectMeta: childMeta(database), Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone,
		Selector:  labelsOf(database),
		Ports:     []corev1.ServicePort{{Name: "postgres", Port: 5432}},
	}}
}

func desiredStatefulSet(database *Database, configChecksum string) *appsv1.StatefulSet {
	config := corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: database.Name}}
	pod := corev1.PodSpec{
		Containers: []corev1.Container{{
			Name:         "postgres",
			Image:        database.Spec.Image,
			Args:         []string{"-c", "config_file=/etc/postgresql/postgresql.conf"},
			VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/var/lib/postgresql"}, {Name: "config", MountPath: "/etc/postgresql"}},
		}},
		Volumes: []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &config}}},
	}
	claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: database.Spec.Storage}},
	}}
	return &appsv1.StatefulSet{ObjectMeta: childMeta(database), Spec: appsv1.StatefulSetSpec{
		Replicas:    ptr.To(database.Spec.Replicas),
		ServiceName: database.Name,
		Selector:    &metav1.LabelSelector{MatchLabels: labelsOf(database)},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labelsOf(database), Annotations: map[string]string{"checksum/config": configChecksum}},
			Spec:       pod,
		},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claim},
	}}
}
