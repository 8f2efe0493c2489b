package permadiff

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/permadiff/permadiff/go/internal/engine"
)

// An Option adjusts a comparison or a sync. Given to [New], it holds for every call. Given to
// a method, it holds for that call, on top of the Comparer's own.
type Option func(*config)

type config struct {
	settings       []engine.Setting
	fieldManager   string
	previous, live optional
	beforeWrite    func(context.Context, *Report) error
	sync           syncOptions
	publishEvents  bool
	err            error
}

// optional tells a nil object, which does not exist, from one that was not given.
type optional struct {
	object any
	given  bool
}

func (o optional) encode(role string) ([]byte, error) {
	if !o.given {
		return nil, nil
	}
	return encode(role, o.object)
}

type syncOptions struct {
	DryRun              bool `json:"dryRun"`
	AllowReplace        bool `json:"allowReplace"`
	PostponeRoll        bool `json:"postponeRoll"`
	PostponeReplacement bool `json:"postponeReplacement"`
	Autoscaled          bool `json:"autoscaled"`
	RecheckAdmission    bool `json:"recheckAdmission"`
	EditsLive           bool `json:"editsLive"`
	MaxAttempts         int  `json:"maxAttempts,omitempty"`
}

func (c config) with(options []Option) (config, error) {
	// Concurrent calls must not append into the same array.
	c.settings = slices.Clip(c.settings)
	for _, option := range options {
		if option != nil {
			option(&c)
		}
	}
	return c, c.err
}

func setting(op string, args ...[]byte) Option {
	setting := engine.NewSetting(op, args...)
	return func(c *config) { c.settings = append(c.settings, setting) }
}

func invalid(err error) Option {
	return func(c *config) { c.err = errors.Join(c.err, err) }
}

// FieldManager names the owner of the objects. Use the name that the operator has always
// written under, which by default is that of its binary: then removals are seen on objects
// that it made before it used permadiff. Without this option the evident owner is assumed, and
// writes use the name "permadiff".
func FieldManager(name string) Option {
	configure := setting("field-manager", []byte(name))
	return func(c *config) {
		configure(c)
		c.fieldManager = name
	}
}

// Rules adds a rule file. Source names it in errors and reports. Empty text adds nothing, so an
// operator can pass on an optional field of its custom resource as it is.
func Rules(source, text string) Option {
	if text == "" {
		return func(*config) {}
	}
	return setting("rules", []byte(source), []byte(text))
}

// CRD adds a CustomResourceDefinition, whose schema then guides comparisons of its kind.
// Without it, [Comparer.Sync] reads the CRD from the cluster.
func CRD(definition any) Option {
	data, err := encode("CRD", definition)
	if err != nil {
		return invalid(err)
	}
	return setting("crd", data)
}

// Profile turns on a platform's built-in rules, such as "gke-autopilot", even for objects that
// bear no mark of that platform.
func Profile(name string) Option { return setting("profile", []byte(name)) }

// ShowCredentials has reports show the passwords, tokens and keys that they find outside Secrets.
// A Secret's own values never show.
func ShowCredentials(on bool) Option {
	return setting("show-credentials", strconv.AppendBool(nil, on))
}

// Previous gives one call the desired object as it was last written, as evidence of removals.
// Objects that carry a record need none.
func Previous(object any) Option {
	return func(c *config) { c.previous = optional{object, true} }
}

// Live gives one [Comparer.Sync] the live object, typically from a cache, so that a sync with
// nothing to write makes no request. Nil means that there is none. Before any write, Sync
// reads the object from the server. A copy with neither a record nor managedFields cannot show
// removals, so each new version of it is read once too.
//
// Pass the copy as the server gave it. While its uid and resourceVersion and all else about the
// call stay the same, the last answer is given again without a comparison.
func Live(object any) Option {
	return func(c *config) { c.live = optional{object, true} }
}

// BeforeWrite has [Comparer.Sync] call hook before each real write, with the verdict that the
// server's dry run gave. It is the place to switch a primary over or to flag pods. After a
// conflict it is called again.
//
// If hook returns [ErrSkip], nothing is written and the outcome is [ActionRefused]. Any other
// error stops the sync, which returns it wrapped. The hook may use the Comparer.
func BeforeWrite(hook func(ctx context.Context, report *Report) error) Option {
	return func(c *config) { c.beforeWrite = hook }
}

// ErrSkip is returned, perhaps wrapped, by a [BeforeWrite] hook that declines a write.
var ErrSkip = errors.New("write skipped")

// DryRun has [Comparer.Sync] store nothing. The outcome tells what it would have done.
func DryRun(on bool) Option { return func(c *config) { c.sync.DryRun = on } }

// AllowReplace lets [Comparer.Sync] delete and create a StatefulSet, keeping its pods and
// claims, where an update cannot make a change. Otherwise it fails with [ErrReplacementNeeded].
func AllowReplace(on bool) Option { return func(c *config) { c.sync.AllowReplace = on } }

// PostponeRoll has [Comparer.Sync] hold back the changes that would restart pods, as outside a
// maintenance window, and make the others.
func PostponeRoll(on bool) Option { return func(c *config) { c.sync.PostponeRoll = on } }

// PostponeReplacement has [Comparer.Sync] hold back the changes that need a replacement, even an
// allowed one, and make the others. So a larger volume does not block scaling.
func PostponeReplacement(on bool) Option { return func(c *config) { c.sync.PostponeReplacement = on } }

// Autoscaled has [Comparer.Sync] leave spec.replicas to an autoscaler. The desired count is used
// only to create the object. Merely dropping the count from desired would remove it, and so scale to 1.
func Autoscaled(on bool) Option { return func(c *config) { c.sync.Autoscaled = on } }

// PublishEvents has [Comparer.Sync] publish an Event after each write, which names the changed
// paths but no values. It is about the object's controller, usually your custom resource, or else
// about the object itself. It takes the right to create events in events.k8s.io. If publishing
// fails, the report gets a note.
func PublishEvents(on bool) Option { return func(c *config) { c.publishEvents = on } }

// RecheckAdmission has [Comparer.Sync] ask admission again now, if the object is in sync only
// because of what admission did to an earlier write. Otherwise that happens before any other
// write, and every one to two hours.
func RecheckAdmission(on bool) Option { return func(c *config) { c.sync.RecheckAdmission = on } }

// EditsLive tells [Comparer.Sync] that desired is a copy of the live object with some edits. What
// the edits left as it was stays whose it was, so that dropping another manager's value later does
// not remove it.
func EditsLive(on bool) Option { return func(c *config) { c.sync.EditsLive = on } }

// MaxAttempts limits how often [Comparer.Sync] tries after conflicts and passing failures.
// The default is 8.
func MaxAttempts(attempts int) Option {
	if attempts < 1 {
		return invalid(inputError("MaxAttempts needs at least 1, not %d", attempts))
	}
	return func(c *config) { c.sync.MaxAttempts = min(attempts, math.MaxInt32) }
}
