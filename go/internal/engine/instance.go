package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/tetratelabs/wazero/api"
)

// maxComparers bounds the configured comparers that an instance keeps between calls.
const maxComparers = 64

// An InputError is the engine's refusal of an object, rule, path or other argument.
type InputError string

func (e InputError) Error() string { return string(e) }

// A Setting is one step in configuring a comparer, such as adding a rule file.
type Setting struct {
	op     string
	args   [][]byte
	digest [sha256.Size]byte
}

// NewSetting describes a configuring operation. Equal settings are applied once per instance.
func NewSetting(op string, args ...[]byte) Setting {
	frames := appendFrames(nil, op, args)
	// Splitting the copy keeps the setting apart from the caller's buffers.
	return Setting{op: op, args: splitFrames(frames)[1:], digest: sha256.Sum256(frames)}
}

// Equal tells whether two settings configure the same.
func (s Setting) Equal(other Setting) bool { return s.digest == other.digest }

// derivation names the comparer that results from applying a setting to another.
type derivation struct {
	parent  uint64
	setting [sha256.Size]byte
}

// An Instance is one copy of the module with its own memory, for one goroutine at a time.
type Instance struct {
	module       api.Module
	reserve, run api.Function
	// comparers holds indexes into the module's list, where 0 is the default comparer.
	comparers map[derivation]uint64
	crashed   bool
}

func newInstance(module api.Module) *Instance {
	return &Instance{
		module:    module,
		reserve:   module.ExportedFunction("reserve"),
		run:       module.ExportedFunction("run"),
		comparers: map[derivation]uint64{},
	}
}

// Call runs an operation under the given settings and returns its results.
func (in *Instance) Call(settings []Setting, op string, args ...[]byte) ([][]byte, error) {
	comparer, err := in.configure(settings)
	if err != nil {
		return nil, err
	}
	return in.call(comparer, op, args)
}

func (in *Instance) configure(settings []Setting) (uint64, error) {
	if len(in.comparers) >= maxComparers+len(settings) && len(settings) > 0 {
		if _, err := in.call(0, "forget-comparers", nil); err != nil {
			return 0, err
		}
		clear(in.comparers)
	}
	var comparer uint64
	for _, setting := range settings {
		key := derivation{comparer, setting.digest}
		if _, known := in.comparers[key]; !known {
			if _, err := in.call(comparer, setting.op, setting.args); err != nil {
				return 0, err
			}
			in.comparers[key] = uint64(len(in.comparers) + 1)
		}
		comparer = in.comparers[key]
	}
	return comparer, nil
}

func (in *Instance) call(comparer uint64, op string, args [][]byte) ([][]byte, error) {
	if in.crashed {
		return nil, ErrCrashed
	}
	size := lengthSize + len(op)
	for _, arg := range args {
		size += lengthSize + len(arg)
	}
	if size > MaxInput {
		return nil, InputError(fmt.Sprintf("the input is larger than %d MiB", MaxInput/mebibyte))
	}
	input, err := in.buffer(in.reserve, uint64(size))
	if err != nil {
		return nil, in.crash(err)
	}
	appendFrames(input[:0], op, args)
	output, err := in.buffer(in.run, comparer)
	if err != nil {
		return nil, in.crash(err)
	}
	results := splitFrames(bytes.Clone(output))
	if refusal := results[0]; len(refusal) > 0 {
		return nil, InputError(refusal)
	}
	return results[1:], nil
}

// buffer calls an export that answers with an address and a length, and returns a view of
// that memory, valid until the next call.
func (in *Instance) buffer(export api.Function, arg uint64) ([]byte, error) {
	stack := []uint64{arg}
	if err := export.CallWithStack(context.Background(), stack); err != nil {
		return nil, err
	}
	view, ok := in.module.Memory().Read(uint32(stack[0]>>32), uint32(stack[0]))
	if !ok {
		return nil, errors.New("its answer lies outside its memory")
	}
	return view, nil
}

// crash retires the instance, whose heap may be half updated, and says what is known of the cause.
func (in *Instance) crash(trap error) error {
	in.crashed = true
	if place, _ := in.buffer(in.module.ExportedFunction("panic_location"), 0); len(place) > 0 {
		return fmt.Errorf("%w at %s; please report this bug", ErrCrashed, place)
	}
	// The rest is a stack trace of unnamed functions.
	cause, _, _ := strings.Cut(trap.Error(), "\n")
	return fmt.Errorf("%w, probably for lack of memory (%s)", ErrCrashed, cause)
}

func (in *Instance) size() uint32 { return in.module.Memory().Size() }

// A message is a series of frames: a little-endian length, then that many bytes. Objects
// cross the boundary as they are, with no envelope to escape them into or scan them out of.
const lengthSize = 4

func appendFrames(message []byte, op string, args [][]byte) []byte {
	message = append(binary.LittleEndian.AppendUint32(message, uint32(len(op))), op...)
	for _, arg := range args {
		message = append(binary.LittleEndian.AppendUint32(message, uint32(len(arg))), arg...)
	}
	return message
}

func splitFrames(message []byte) [][]byte {
	const usualFrames = 128
	frames := make([][]byte, 0, min(len(message)/lengthSize, usualFrames))
	for len(message) > 0 {
		end := lengthSize + int(binary.LittleEndian.Uint32(message))
		frames = append(frames, message[lengthSize:end:end])
		message = message[end:]
	}
	return frames
}
