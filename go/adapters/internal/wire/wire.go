// Package wire translates between permadiff's requests and replies and apimachinery's types.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	permadiff "github.com/permadiff/permadiff/go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Call is a request in apimachinery's terms. Only the parts for its verb are set.
type Call struct {
	Mapping *meta.RESTMapping
	// Namespace is empty for a cluster-scoped kind, even if the object names one.
	Namespace string
	Object    *unstructured.Unstructured
	Create    metav1.CreateOptions
	Patch     metav1.PatchOptions
	Delete    metav1.DeleteOptions
	List      metav1.ListOptions
}

// Send translates a request, has do make the call, and translates what comes back.
func Send(mapper meta.RESTMapper, request permadiff.Request, do func(Call) (any, error)) (permadiff.Reply, error) {
	call, err := translate(mapper, request)
	if err != nil {
		return refusal(err)
	}
	return reply(do(call))
}

// CRDs is the resource of CustomResourceDefinitions.
var CRDs = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// GetCRD finds the name of a kind's CRD, and has get read it.
func GetCRD(mapper meta.RESTMapper, apiVersion, kind string, get func(name string) (any, error)) (permadiff.Reply, error) {
	found, err := mapping(mapper, permadiff.Request{APIVersion: apiVersion, Kind: kind})
	if err != nil {
		return refusal(err)
	}
	return reply(get(found.Resource.GroupResource().String()))
}

func reply(answer any, err error) (permadiff.Reply, error) {
	if err != nil {
		return refusal(err)
	}
	if answer == nil {
		// The clients drop the answer to a delete.
		answer = metav1.Status{Status: metav1.StatusSuccess}
	}
	body, err := json.Marshal(answer)
	return permadiff.Reply{Status: http.StatusOK, Body: body}, err
}

func translate(mapper meta.RESTMapper, request permadiff.Request) (call Call, err error) {
	if call.Mapping, err = mapping(mapper, request); err != nil {
		return call, err
	}
	if call.Mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		if call.Namespace = request.Namespace; call.Namespace == "" {
			return call, apierrors.NewBadRequest(call.Mapping.Resource.Resource + " are namespaced: set metadata.namespace")
		}
	}
	dryRun, manager, validation := request.Query["dryRun"], request.Query.Get("fieldManager"), request.Query.Get("fieldValidation")
	switch request.Verb {
	case permadiff.VerbGet:
	case permadiff.VerbList:
		call.List.LabelSelector = request.Query.Get("labelSelector")
	case permadiff.VerbCreate:
		call.Create = metav1.CreateOptions{DryRun: dryRun, FieldManager: manager, FieldValidation: validation}
		call.Object = &unstructured.Unstructured{}
		err = call.Object.UnmarshalJSON(request.Body)
	case permadiff.VerbPatch:
		call.Patch = metav1.PatchOptions{DryRun: dryRun, FieldManager: manager, FieldValidation: validation}
	case permadiff.VerbDelete:
		err = json.Unmarshal(request.Body, &call.Delete)
	default:
		err = fmt.Errorf("unknown verb %q", request.Verb)
	}
	if err != nil {
		return call, apierrors.NewBadRequest(err.Error())
	}
	return call, nil
}

func mapping(mapper meta.RESTMapper, request permadiff.Request) (*meta.RESTMapping, error) {
	version, err := schema.ParseGroupVersion(request.APIVersion)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	kind := version.WithKind(request.Kind)
	if request.Resource != "" {
		if kind, err = mapper.KindFor(version.WithResource(request.Resource)); err != nil {
			return nil, err
		}
	}
	return mapper.RESTMapping(kind.GroupKind(), kind.Version)
}

// refusal recovers the server's answer from a client's error, if there was one.
func refusal(err error) (permadiff.Reply, error) {
	var answered apierrors.APIStatus
	var status metav1.Status
	switch {
	case meta.IsNoMatchError(err):
		status = metav1.Status{Status: metav1.StatusFailure, Code: http.StatusNotFound, Message: err.Error()}
	case errors.As(err, &answered):
		status = answered.Status()
	default:
		return permadiff.Reply{}, err
	}
	status.APIVersion, status.Kind = "v1", "Status"
	seconds, _ := apierrors.SuggestsClientDelay(err)
	body, marshalErr := json.Marshal(status)
	return permadiff.Reply{
		Status: int(status.Code), Body: body, RetryAfter: time.Duration(seconds) * time.Second, Cause: err,
	}, marshalErr
}
