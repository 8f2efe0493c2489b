package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"time"
)

const (
	workloads     = 1000
	readsPerRound = 50
	// What controller-runtime accepts. The proxy answers it in JSON.
	protobufFirst = "application/vnd.kubernetes.protobuf, */*"
	// Admission changes every workload, so the proxy has to echo each one.
	admissionPatch = `[{"op": "add", "path": "/spec/template/spec/containers/0/resources/requests/cpu", "value": "750m"},
		{"op": "add", "path": "/spec/template/spec/securityContext/seccompProfile", "value": {"type": "RuntimeDefault"}}]`
)

// proxy times reads and watch events directly, through permadiff's proxy and through kubectl's.
func (b *bench) proxy(context.Context) error {
	server, err := b.apiServer()
	if err != nil {
		return err
	}
	ours := exec.Command(b.program("permadiff"), "proxy", "--", "sh", "-c", `echo "kubeconfig at $KUBECONFIG"; exec sleep 86400`)
	kubeconfig, err := launch(ours, "kubeconfig at ")
	if err != nil {
		return err
	}
	defer stop(ours)
	proxy, err := dial(kubeconfig)
	if err != nil {
		return err
	}
	theirs := b.cluster.kubectl("proxy", "--port", "0")
	address, err := launch(theirs, "Starting to serve on ")
	if err != nil {
		return err
	}
	defer stop(theirs)
	routes := []endpoint{server, proxy, {&http.Client{Transport: &http.Transport{DisableCompression: true}}, "http://" + address}}

	admission := serveWebhook(admissionPatch)
	defer admission.Close()
	remove, err := server.register("proxy", admission.URL, admission.ca)
	if err != nil {
		return err
	}
	defer remove()
	if err := createWorkloads(server, proxy); err != nil {
		return err
	}

	read := func(path, accept string) func(endpoint) sampler {
		return func(route endpoint) sampler { return route.timed("GET", path, accept, noBody) }
	}
	results := table{{"Read", "Direct", "permadiff proxy", "kubectl proxy", "Against direct", "Against kubectl"}}
	var againstDirect, againstKubectl []float64
	for _, row := range []struct {
		name    string
		turns   int
		sampler func(endpoint) sampler
	}{
		{"Get", readsPerRound, read(setsPath+"/workload-0", jsonType)},
		{"Get, protobuf preferred", readsPerRound, read(setsPath+"/workload-0", protobufFirst)},
		{fmt.Sprint("List of ", workloads), 1, read(setsPath, jsonType)},
		{fmt.Sprint("List of ", workloads, ", protobuf preferred"), 1, read(setsPath, protobufFirst)},
		{"From a write to its watch event", readsPerRound, eventsFrom(server)},
	} {
		medians, err := race(b.rounds*row.turns, row.sampler(routes[0]), row.sampler(routes[1]), row.sampler(routes[2]))
		if err != nil {
			return err
		}
		direct, proxied, kubectl := medians[0].Seconds, medians[1].Seconds, medians[2].Seconds
		againstDirect, againstKubectl = append(againstDirect, proxied/direct), append(againstKubectl, proxied/kubectl)
		results.add(row.name, duration(direct), duration(proxied), duration(kubectl), figure(proxied/direct), figure(proxied/kubectl))
	}
	results.print("Reads through the proxy")
	b.atMost(1.3, "Reads and watch events through the proxy, against direct ones", againstDirect...)
	b.atMost(1, "The same, against kubectl proxy", againstKubectl...)
	peak, err := peakMemory(ours)
	b.atMost(30, fmt.Sprint("The proxy's MiB with ", workloads, " workloads"), peak/(1<<20))
	return err
}

func createWorkloads(server, proxy endpoint) error {
	set := builtIn(statefulSetManifest)
	set.SetLabels(map[string]string{"bench": "proxy"})
	isAdmitted := func(answer []byte) bool { return bytes.Contains(answer, []byte(`"750m"`)) }
	err := until("the webhook is called", func() (bool, error) {
		answer, err := server.send("POST", setsPath+"?dryRun=All", jsonType, set)
		return isAdmitted(answer), err
	})
	for index := 0; index < workloads && err == nil; index++ {
		set.SetName(fmt.Sprint("workload-", index))
		var answer []byte
		if answer, err = proxy.send("POST", setsPath, jsonType, set); isAdmitted(answer) {
			return errors.New("the proxy did not echo what was sent")
		}
	}
	return err
}

// eventsFrom gives each route a workload of its own to watch. A sample runs from the start of a
// direct write of its status to the end of the event.
func eventsFrom(server endpoint) func(endpoint) sampler {
	watched := 0
	return func(route endpoint) sampler {
		watched++
		name, writes := fmt.Sprint("workload-", watched), 0
		// Without a version, the server fails the watch if its cache lags behind another kind's write.
		stream, err := route.open("GET", setsPath+"?watch=true&resourceVersion=0&fieldSelector=metadata.name%3D"+name, jsonType, nil)
		events := bufio.NewReader(stream)
		var last []byte
		next := func() error {
			event, err := events.ReadBytes('\n')
			if err != nil {
				return fmt.Errorf("the watch at %s ended after %d writes and the event %.300s: %w", route.host, writes, last, err)
			}
			last = event
			return nil
		}
		if err == nil {
			err = next() // The object as it is.
		}
		return func() (sample, error) {
			if err != nil {
				return sample{}, err
			}
			writes++
			status := map[string]any{"status": map[string]int{"collisionCount": writes}}
			start, written := time.Now(), make(chan error, 1)
			go func() {
				_, err := server.send("PATCH", setsPath+"/"+name+"/status", mergePatchType, status)
				if err != nil {
					stream.Close()
				}
				written <- err
			}()
			err := next()
			return sample{Seconds: time.Since(start).Seconds()}, errors.Join(err, <-written)
		}
	}
}
