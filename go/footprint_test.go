//go:build linux && !race

package permadiff_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	permadiff "github.com/permadiff/permadiff/go"
)

// Run with -v to see the figures.
func TestEightWorkersAddAtMost64MiB(t *testing.T) {
	// Only a new process has yet to compile the engine.
	const marker = "PERMADIFF_TEST_ALONE"
	if os.Getenv(marker) == "" {
		cache := t.TempDir()
		for _, start := range []string{"first", "repeated"} {
			alone := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
			alone.Env = append(os.Environ(), marker+"=1", "PERMADIFF_ENGINE_CACHE="+cache)
			output, err := alone.CombinedOutput()
			t.Logf("the %s start:\n%s", start, output)
			check(t, err)
		}
		return
	}
	memoryBefore, cpuBefore := peakMebibytes(t), cpuTime(t)
	comparer := newComparer(t)
	t.Logf("start-up: %v of CPU, %d MiB", cpuTime(t)-cpuBefore, peakMebibytes(t)-memoryBefore)

	const workers, rounds = 8, 25
	for round := 0; round < rounds; round++ {
		// All workers are in the middle of a sync at once, as on a slow server.
		var inHook, done sync.WaitGroup
		inHook.Add(workers)
		meet := permadiff.BeforeWrite(func(context.Context, *permadiff.Report) error {
			inHook.Done()
			inHook.Wait()
			return nil
		})
		for worker := 0; worker < workers; worker++ {
			done.Add(1)
			go func() {
				defer done.Done()
				if _, err := comparer.Sync(ctx, permadiff.ClientFunc(emptyServer), largeStatefulSet, meet); err != nil {
					panic(err) // The others would wait for this worker for ever.
				}
			}()
		}
		done.Wait()
	}
	added := peakMebibytes(t) - memoryBefore
	t.Logf("with %d workers: %d MiB", workers, added)
	if added > 64 {
		t.Error("that is more than 64 MiB")
	}
}

// largeStatefulSet has five containers with 40 variables each.
var largeStatefulSet = func() string {
	var env, containers []string
	for i := 0; i < 40; i++ {
		env = append(env, fmt.Sprintf(`{"name": "SETTING_%d", "value": "a value of ordinary length"}`, i))
	}
	for i := 0; i < 5; i++ {
		containers = append(containers, fmt.Sprintf(`{"name": "c%d", "image": "db:1", "env": [%s]}`, i, strings.Join(env, ",")))
	}
	return `{"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"namespace": "shop", "name": "db"},
		"spec": {"template": {"spec": {"containers": [` + strings.Join(containers, ",") + `]}}}}`
}()

// peakMebibytes is the largest resident size so far. Getrusage would include the parent's.
func peakMebibytes(t *testing.T) int {
	status, err := os.ReadFile("/proc/self/status")
	check(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(peak, &kibibytes)
	check(t, err)
	return kibibytes >> 10
}

func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
