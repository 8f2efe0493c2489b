package permadiff

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/permadiff/permadiff/go/internal/engine"
)

// Errors that any function may wrap. Test for them with [errors.Is].
var (
	// ErrInput means that an object, rule, CRD, path or option cannot be used. Trying again
	// will not help.
	ErrInput = errors.New("invalid input")
	// ErrEngine means that the embedded engine ran out of memory or has a bug. Later calls are
	// not affected.
	ErrEngine = engine.ErrCrashed
)

// Errors that a [SyncError] wraps.
var (
	ErrForbidden          = errors.New("forbidden")
	ErrConflict           = errors.New("the object kept changing")
	ErrInvalid            = errors.New("the server found the object invalid")
	ErrNotFound           = errors.New("the namespace or kind does not exist")
	ErrUnavailable        = errors.New("the server or a webhook is busy, failing or out of reach")
	ErrWebhookDenied      = errors.New("a webhook denied the write")
	ErrTerminating        = errors.New("the object is being deleted")
	ErrReplacementNeeded  = errors.New("an update cannot make the change")
	ErrReplacementRefused = errors.New("a replacement would not be safe")
	ErrDataLoss           = errors.New("the write would delete claims that desired does not ask to delete")
	ErrAlreadyOwned       = errors.New("the object has another controller")
)

// A FailureKind says why a call failed, in a word that suits a metric's label.
type FailureKind string

// The kinds of failure.
const (
	FailureAlreadyOwned       FailureKind = "already-owned"
	FailureConflict           FailureKind = "conflict"
	FailureDataLoss           FailureKind = "data-loss"
	FailureForbidden          FailureKind = "forbidden"
	FailureInput              FailureKind = "input"
	FailureInvalid            FailureKind = "invalid"
	FailureNotFound           FailureKind = "not-found"
	FailureReplacementNeeded  FailureKind = "replacement-needed"
	FailureReplacementRefused FailureKind = "replacement-refused"
	FailureServer             FailureKind = "server"
	FailureTerminating        FailureKind = "terminating"
	FailureThrottled          FailureKind = "throttled"
	FailureUnreachable        FailureKind = "unreachable"
	FailureWebhookDenied      FailureKind = "webhook-denied"
	FailureWebhookUnavailable FailureKind = "webhook-unavailable"
)

var errorOfKind = map[FailureKind]error{
	FailureAlreadyOwned:       ErrAlreadyOwned,
	FailureConflict:           ErrConflict,
	FailureDataLoss:           ErrDataLoss,
	FailureForbidden:          ErrForbidden,
	FailureInput:              ErrInput,
	FailureInvalid:            ErrInvalid,
	FailureNotFound:           ErrNotFound,
	FailureReplacementNeeded:  ErrReplacementNeeded,
	FailureReplacementRefused: ErrReplacementRefused,
	FailureServer:             ErrUnavailable,
	FailureTerminating:        ErrTerminating,
	FailureThrottled:          ErrUnavailable,
	FailureUnreachable:        ErrUnavailable,
	FailureWebhookDenied:      ErrWebhookDenied,
	FailureWebhookUnavailable: ErrUnavailable,
}

// KindOf returns the kind of an error from this package, wrapped or not. It is empty for any other
// error, such as a context's or a hook's, and for [ErrEngine].
func KindOf(err error) FailureKind {
	var failure *SyncError
	switch {
	case errors.As(err, &failure):
		return failure.kind
	case errors.Is(err, ErrInput):
		return FailureInput
	default:
		return ""
	}
}

// IsRetryable tells whether the same call may succeed later. If not, desired or the options must
// change first. A missing right, quota or namespace counts as passing, since nothing tells an
// operator when it comes, and so does any error without a kind.
func IsRetryable(err error) bool {
	var failure *SyncError
	if errors.As(err, &failure) {
		return failure.retryable
	}
	return err != nil && !errors.Is(err, ErrInput)
}

// A SyncError says why [Comparer.Sync] gave up, and what to do about it. Its message never
// holds a Secret's values. [KindOf] and [IsRetryable] tell programs.
type SyncError struct {
	// Report holds the changes that were not made. It is nil if the comparison was not reached.
	Report *Report

	kind      FailureKind
	retryable bool
	message   string
	causes    []error
}

// optionNames words the engine's advice for this package, where it names the command's flags.
var optionNames = strings.NewReplacer(
	"or allow replacing it (--allow-replace)",
	"write the rest with PostponeReplacement(true), or allow replacing it with AllowReplace(true)",
)

// newSyncError takes the client's error for the last request, if that failed.
func newSyncError(kind FailureKind, retryable bool, message string, cause error) *SyncError {
	causes := slices.DeleteFunc([]error{errorOfKind[kind], cause}, func(err error) bool { return err == nil })
	return &SyncError{kind: kind, retryable: retryable, message: optionNames.Replace(message), causes: causes}
}

func (e *SyncError) Error() string { return "permadiff: " + e.message }

// Unwrap returns one of this package's Err values and, if the last request failed, the
// client's own error.
func (e *SyncError) Unwrap() []error { return e.causes }

func inputError(format string, args ...any) error {
	return fmt.Errorf("permadiff: %w: %w", ErrInput, fmt.Errorf(format, args...))
}

// wrap gives an error of the engine or a context its public form.
func wrap(err error) error {
	var refusal engine.InputError
	if errors.As(err, &refusal) {
		return inputError("%s", refusal)
	}
	return fmt.Errorf("permadiff: %w", err)
}
