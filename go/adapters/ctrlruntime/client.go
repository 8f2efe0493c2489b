package ctrlruntime

import (
	"context"
	"errors"
	"time"

	permadiff "github.com/permadiff/permadiff/go"
	"github.com/permadiff/permadiff/go/adapters/internal/wire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const crdTimeout = 30 * time.Second

// sender makes a session's requests with unstructured objects. They keep the fields that the
// Go types lack, and a manager's client reads them from the server, not from its cache.
type sender struct {
	client client.Client
	// expectedVersion, if set, makes the next read a conflict unless it finds that resourceVersion.
	expectedVersion string
}

func (s *sender) Send(ctx context.Context, request permadiff.Request) (permadiff.Reply, error) {
	return wire.Send(mapperOf(s.client, request.Namespace != ""), request, func(call wire.Call) (any, error) {
		kind := call.Mapping.GroupVersionKind
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(kind)
		object.SetNamespace(call.Namespace)
		object.SetName(request.Name)

		switch request.Verb {
		case permadiff.VerbList:
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			return list, s.client.List(ctx, list, &client.ListOptions{Namespace: call.Namespace, Raw: &call.List})
		case permadiff.VerbCreate:
			return call.Object, s.client.Create(ctx, call.Object, &client.CreateOptions{
				DryRun:          call.Create.DryRun,
				FieldManager:    call.Create.FieldManager,
				FieldValidation: call.Create.FieldValidation,
			})
		case permadiff.VerbPatch:
			return s.patch(ctx, object, request, call)
		case permadiff.VerbDelete:
			return nil, s.client.Delete(ctx, object, &client.DeleteOptions{
				DryRun:            call.Delete.DryRun,
				Preconditions:     call.Delete.Preconditions,
				PropagationPolicy: call.Delete.PropagationPolicy,
			})
		}
		if request.Subresource != "" {
			answer := &unstructured.Unstructured{}
			return answer, s.client.SubResource(request.Subresource).Get(ctx, object, answer)
		}
		return object, s.get(ctx, object, call)
	})
}

func (s *sender) GetCRD(ctx context.Context, apiVersion, kind string) (permadiff.Reply, error) {
	return wire.GetCRD(mapperOf(s.client, false), apiVersion, kind, func(name string) (any, error) {
		crd := &unstructured.Unstructured{}
		crd.SetGroupVersionKind(wire.CRDs.GroupVersion().WithKind("CustomResourceDefinition"))
		// A client that caches unstructured objects would wait for ever without the right to watch CRDs.
		ctx, cancel := context.WithTimeout(ctx, crdTimeout)
		defer cancel()
		return crd, s.client.Get(ctx, client.ObjectKey{Name: name}, crd)
	})
}

func (s *sender) get(ctx context.Context, object *unstructured.Unstructured, call wire.Call) error {
	err := s.client.Get(ctx, client.ObjectKeyFromObject(object), object)
	if s.expectedVersion == "" || client.IgnoreNotFound(err) != nil {
		return err
	}
	if object.GetResourceVersion() != s.expectedVersion {
		return apierrors.NewConflict(call.Mapping.Resource.GroupResource(), object.GetName(), errors.New("it changed after mutate read it"))
	}
	s.expectedVersion = ""
	return nil
}

func (s *sender) patch(ctx context.Context, object *unstructured.Unstructured, request permadiff.Request, call wire.Call) (any, error) {
	patch := client.RawPatch(types.JSONPatchType, request.Body)
	options := client.PatchOptions{
		DryRun:          call.Patch.DryRun,
		FieldManager:    call.Patch.FieldManager,
		FieldValidation: call.Patch.FieldValidation,
	}
	if request.Subresource != "" {
		return object, s.client.SubResource(request.Subresource).Patch(ctx, object, patch, &client.SubResourcePatchOptions{PatchOptions: options})
	}
	err := s.client.Patch(ctx, object, patch, &options)
	if err == nil && len(options.DryRun) > 0 && object.GetResourceVersion() == "" {
		err = imitateDryRun(ctx, s.client, object, request.Body)
	}
	return object, err
}
