package permadiff

import "fmt"

// An Action is what [Comparer.Sync] did.
type Action string

// The actions.
const (
	ActionUnchanged Action = "unchanged" // The object was in sync.
	ActionCreated   Action = "created"   // The object did not exist.
	ActionPatched   Action = "patched"   // The changes were written.
	ActionScaled    Action = "scaled"    // Replicas were set through /scale, to keep the template.
	ActionReplaced  Action = "replaced"  // A StatefulSet was deleted and created, keeping its pods.
	ActionAbsorbed  Action = "absorbed"  // Admission turns desired into what live already holds.
	ActionPostponed Action = "postponed" // Every change would restart pods, and must wait.
	ActionRefused   Action = "refused"   // The hook returned ErrSkip.
)

// An Outcome is the result of [Comparer.Sync].
type Outcome struct {
	Action Action  `json:"action"`
	Report *Report `json:"report"`
	// Postponed holds the changes that [PostponeRoll] held back.
	Postponed []Change `json:"postponed,omitempty"`

	object []byte
}

// Object replaces what into points to with the object as it is now stored or, under [DryRun],
// as it would be.
func (o *Outcome) Object(into any) error { return decode(o.object, into) }

// String returns one log line.
func (o Outcome) String() string { return fmt.Sprintf("%s %s", o.Action, o.Report) }
