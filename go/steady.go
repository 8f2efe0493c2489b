package permadiff

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/permadiff/permadiff/go/internal/engine"
)

const (
	// Beyond mostSteadyBytes, the objects that were synced longest ago are compared afresh.
	mostSteadyBytes = 32 << 20
	// bytesPerDifference is roughly what a report takes for each.
	bytesPerDifference = 384
	// A CRD may change while its objects do not.
	steadyLifetime = time.Hour
)

// A version stands for a live object: the server never gives two contents the same one.
type version struct {
	uid, resourceVersion string
	// Types differ in which fields they drop.
	goType reflect.Type
}

// versionOf reads a typed or an unstructured object's version without encoding the object.
func versionOf(live any) (_ version, known bool) {
	found := version{goType: reflect.TypeOf(live)}
	value := reflect.Indirect(reflect.ValueOf(live))
	content, _ := live.(map[string]any)
	if value.Kind() == reflect.Struct {
		if object, ok := live.(unstructured); ok {
			content = object.UnstructuredContent()
		}
		metadata := field(value, "ObjectMeta")
		found.uid, found.resourceVersion = textField(metadata, "UID"), textField(metadata, "ResourceVersion")
	}
	if metadata, ok := content["metadata"].(map[string]any); ok {
		found.uid, _ = metadata["uid"].(string)
		found.resourceVersion, _ = metadata["resourceVersion"].(string)
	}
	return found, found.uid != "" && found.resourceVersion != ""
}

// field returns the zero Value unless parent is a struct with such a field.
func field(parent reflect.Value, name string) (child reflect.Value) {
	if parent.Kind() == reflect.Struct {
		if declared, found := parent.Type().FieldByName(name); found {
			child, _ = parent.FieldByIndexErr(declared.Index)
		}
	}
	return child
}

func textField(parent reflect.Value, name string) string {
	if child := field(parent, name); child.Kind() == reflect.String {
		return child.String()
	}
	return ""
}

// A question is all that decides a sync of a cached object.
type question struct {
	live              version
	goType            typeMeta
	desired, previous []byte
	settings          []engine.Setting
	options           syncOptions
}

func (q *question) equal(other *question) bool {
	return q.live == other.live && q.goType == other.goType && q.options == other.options &&
		bytes.Equal(q.desired, other.desired) && bytes.Equal(q.previous, other.previous) &&
		slices.EqualFunc(q.settings, other.settings, engine.Setting.Equal)
}

// A steadySync found a cached object unchanged. Nearly every reconcile repeats one.
type steadySync struct {
	question question
	outcome  *Outcome
	expires  time.Time
}

func (s *steadySync) size() int {
	report := (len(s.outcome.Report.Ignored) + 2) * bytesPerDifference
	return len(s.question.desired) + len(s.question.previous) + len(s.outcome.object) + report
}

// steadySyncs holds the last steady sync of each object, by its uid.
type steadySyncs struct {
	mu    sync.Mutex
	syncs *simplelru.LRU[string, *steadySync]
	size  int
}

// lock returns the entries, which the caller may use until it unlocks mu.
func (s *steadySyncs) lock() *simplelru.LRU[string, *steadySync] {
	s.mu.Lock()
	if s.syncs == nil {
		// NewLRU fails only for a size below 1.
		s.syncs, _ = simplelru.NewLRU(math.MaxInt, func(_ string, gone *steadySync) { s.size -= gone.size() })
	}
	return s.syncs
}

// answer returns nil unless the question was the last one about its object. Any other sync may
// learn what that answer did not know, so the answer goes.
func (s *steadySyncs) answer(asked *question, now time.Time) *Outcome {
	syncs := s.lock()
	last, found := syncs.Get(asked.live.uid)
	s.mu.Unlock()
	if !found {
		return nil
	}
	if now.Before(last.expires) && last.question.equal(asked) {
		return last.outcome.clone()
	}
	s.forget(asked.live.uid)
	return nil
}

func (s *steadySyncs) forget(uid string) {
	s.lock().Remove(uid)
	s.mu.Unlock()
}

// remember keeps an answer until admission is due to be asked again, if recheckAt is not zero.
func (s *steadySyncs) remember(asked question, outcome *Outcome, now, recheckAt time.Time) {
	asked.desired, asked.previous = bytes.Clone(asked.desired), bytes.Clone(asked.previous)
	entry := &steadySync{asked, outcome.clone(), now.Add(steadyLifetime)}
	if !recheckAt.IsZero() && recheckAt.Before(entry.expires) {
		entry.expires = recheckAt
	}
	syncs := s.lock()
	defer s.mu.Unlock()
	syncs.Remove(asked.live.uid)
	syncs.Add(asked.live.uid, entry)
	for s.size += entry.size(); s.size > mostSteadyBytes; {
		syncs.RemoveOldest()
	}
}
