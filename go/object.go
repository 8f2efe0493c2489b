package permadiff

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"sync"
)

var null = []byte("null")

type unstructured interface{ UnstructuredContent() map[string]any }

// objects holds the encoded objects of one call. One that was not given is empty.
type objects struct {
	goType                  typeMeta
	desired, live, previous []byte
}

func encodeObjects(desired any, live, previous optional) (objects, error) {
	desiredData, desiredErr := encode("desired", desired)
	liveData, liveErr := live.encode("live")
	previousData, previousErr := previous.encode("previous")
	encoded := objects{typeOf(desired, live.object), desiredData, liveData, previousData}
	return encoded, errors.Join(desiredErr, liveErr, previousErr)
}

// args returns the arguments with which every operation on objects begins.
func (o objects) args() [][]byte {
	return [][]byte{[]byte(o.goType.apiVersion), []byte(o.goType.kind), o.desired, o.live, o.previous}
}

func (o objects) hasLive() bool { return len(o.live) > 0 && !bytes.Equal(o.live, null) }

// encode returns an object as the engine reads it: JSON, or the text that it already is.
func encode(role string, object any) ([]byte, error) {
	value := reflect.Indirect(reflect.ValueOf(object))
	// Beside a NotFound error, client-go returns a pointer to an empty struct.
	if !value.IsValid() || value.IsZero() {
		return null, nil
	}
	switch {
	case value.Kind() == reflect.String:
		return []byte(value.String()), nil
	case isBytes(value):
		return value.Bytes(), nil
	case value.Kind() == reflect.Struct && !value.CanAddr():
		// Unstructured marshals correctly only through a pointer.
		pointer := reflect.New(value.Type())
		pointer.Elem().Set(value)
		object = pointer.Interface()
	}
	if untyped, ok := object.(unstructured); ok {
		object = untyped.UnstructuredContent()
	}
	data, err := json.Marshal(object)
	if err != nil {
		return nil, inputError("%s: %w", role, err)
	}
	return data, nil
}

// decode replaces what into points to. Plain unmarshalling would keep removed fields and keys.
func decode(data []byte, into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return inputError("cannot decode into %T: it needs a non-nil pointer", into)
	}
	fresh := reflect.New(target.Type().Elem())
	if isBytes(fresh.Elem()) {
		fresh.Elem().SetBytes(append([]byte(nil), data...))
	} else if err := json.Unmarshal(data, fresh.Interface()); err != nil {
		return inputError("cannot decode into %T: %w", into, err)
	}
	target.Elem().Set(fresh.Elem())
	return nil
}

// withTypeMeta fills in the apiVersion and kind that a JSON object leaves empty.
func withTypeMeta(data []byte, known typeMeta) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil {
		return data
	}
	filled := false
	for name, value := range map[string]string{"apiVersion": known.apiVersion, "kind": known.kind} {
		var given string
		if json.Unmarshal(fields[name], &given) != nil || given == "" {
			// Strings and what was just read as JSON always marshal.
			fields[name], _ = json.Marshal(value)
			filled = true
		}
	}
	if filled {
		data, _ = json.Marshal(fields)
	}
	return data
}

func isBytes(value reflect.Value) bool {
	return value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8
}

// typeMeta is what an object's Go type says about it, for use when its own TypeMeta is empty.
type typeMeta struct{ apiVersion, kind string }

// typeMetas holds the typeMeta of each reflect.Type seen so far.
var typeMetas sync.Map

var apiPackage = regexp.MustCompile(`^k8s\.io/(?:api|[a-z-]+/pkg/apis)/([a-z]+)/(v[0-9a-z]+)$`)

// irregularGroups holds the API packages whose group is not their name followed by ".k8s.io".
var irregularGroups = map[string]string{
	"apiserverinternal": "internal.apiserver.k8s.io/",
	"apps":              "apps/",
	"autoscaling":       "autoscaling/",
	"batch":             "batch/",
	"core":              "",
	"extensions":        "extensions/",
	"flowcontrol":       "flowcontrol.apiserver.k8s.io/",
	"policy":            "policy/",
	"rbac":              "rbac.authorization.k8s.io/",
}

// typeOf describes the first typed struct among the objects. Only Kubernetes' own packages
// reveal an API version.
func typeOf(objects ...any) typeMeta {
	for _, object := range objects {
		goType := reflect.TypeOf(object)
		if goType != nil && goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
		if goType == nil || goType.Kind() != reflect.Struct || goType.Name() == "Unstructured" {
			continue
		}
		known, ok := typeMetas.Load(goType)
		if !ok {
			known = typeMeta{apiVersionOf(goType.PkgPath()), goType.Name()}
			typeMetas.Store(goType, known)
		}
		return known.(typeMeta)
	}
	return typeMeta{}
}

func apiVersionOf(packagePath string) string {
	match := apiPackage.FindStringSubmatch(packagePath)
	if match == nil {
		return ""
	}
	group, irregular := irregularGroups[match[1]]
	if !irregular {
		group = match[1] + ".k8s.io/"
	}
	return group + match[2]
}
