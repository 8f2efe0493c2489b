package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	jsonType       = "application/json"
	mergePatchType = "application/merge-patch+json"
	webhooksPath   = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
	setsPath       = "/apis/apps/v1/namespaces/default/statefulsets"
)

// An endpoint is an API server, or something that stands before one. Answers are not decoded, so
// that the client's own work hides no difference.
type endpoint struct {
	client *http.Client
	host   string
}

func dial(kubeconfig string) (endpoint, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return endpoint{}, err
	}
	config.DisableCompression = true // On loopback it would only slow the direct client.
	client, err := rest.HTTPClientFor(config)
	return endpoint{client, config.Host}, err
}

func (b *bench) apiServer() (endpoint, error) {
	return dial(filepath.Join(b.cluster.folder, "kubeconfig"))
}

// open returns an answer's body as it comes. mediaType is that of body if there is one, and else
// the one to accept.
func (e endpoint) open(method, path, mediaType string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequest(method, e.host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body == nil {
		request.Header.Set("Accept", mediaType)
	} else {
		request.Header.Set("Content-Type", mediaType)
	}
	response, err := e.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= 300 {
		defer response.Body.Close()
		reason, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reason)
	}
	return response.Body, nil
}

func (e endpoint) send(method, path, mediaType string, value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	answer, err := e.open(method, path, mediaType, body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}

// timed samples one request, to the end of its answer.
func (e endpoint) timed(method, path, mediaType string, body func() []byte) sampler {
	return func() (sample, error) {
		content := body()
		start := time.Now()
		answer, err := e.open(method, path, mediaType, content)
		if err != nil {
			return sample{}, err
		}
		defer answer.Close()
		_, err = io.Copy(io.Discard, answer)
		return sample{Seconds: time.Since(start).Seconds()}, err
	}
}

func noBody() []byte { return nil }

// launch starts a server, and returns what follows marker on the first line of output that has it.
func launch(command *exec.Cmd, marker string) (string, error) {
	output, err := command.StdoutPipe()
	if err != nil {
		return "", err
	}
	command.Stderr = command.Stdout
	if err := command.Start(); err != nil {
		return "", err
	}
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); said = append(said, lines.Text()) {
		if _, rest, found := strings.Cut(lines.Text(), marker); found {
			go io.Copy(io.Discard, output)
			return rest, nil
		}
	}
	return "", fmt.Errorf("%s: %v: %s", command, command.Wait(), strings.Join(said, "\n"))
}

func stop(command *exec.Cmd) {
	_ = command.Process.Signal(syscall.SIGTERM)
	_ = command.Wait()
}

// peakMemory is the most that a running process has had resident, in bytes. It needs Linux.
func peakMemory(command *exec.Cmd) (kibibytes float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024, err
}

// A webhook allows every request, with a fixed JSON patch if it has one.
type webhook struct {
	*httptest.Server
	ca []byte
	// reviews holds the first one that came.
	reviews chan []byte
}

func serveWebhook(patch string) *webhook {
	w := &webhook{reviews: make(chan []byte, 1)}
	w.Server = httptest.NewTLSServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		var review struct{ Request struct{ UID string } }
		_ = json.Unmarshal(body, &review) // Without a uid, the API server fails the write.
		select {
		case w.reviews <- body:
		default:
		}
		response := map[string]any{"uid": review.Request.UID, "allowed": true}
		if patch != "" {
			response["patchType"], response["patch"] = "JSONPatch", []byte(patch)
		}
		_ = json.NewEncoder(answer).Encode(map[string]any{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
	}))
	w.ca = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.Certificate().Raw})
	return w
}

// register has the API server call url for writes of StatefulSets with the label bench=name, and
// returns what removes both them and the webhook.
func (e endpoint) register(name, url string, ca []byte) (func(), error) {
	rule := map[string][]string{"apiGroups": {"apps"}, "apiVersions": {"v1"}, "resources": {"statefulsets"}, "operations": {"CREATE", "UPDATE"}}
	_, err := e.send("POST", webhooksPath, jsonType, map[string]any{
		"metadata": map[string]string{"name": name},
		"webhooks": []any{map[string]any{
			"name": name + ".example.com", "clientConfig": map[string]any{"url": url, "caBundle": ca}, "rules": []any{rule},
			"objectSelector":          map[string]any{"matchLabels": map[string]string{"bench": name}},
			"admissionReviewVersions": []string{"v1"}, "sideEffects": "NoneOnDryRun", "reinvocationPolicy": "IfNeeded",
		}},
	})
	return func() {
		// Whatever is left goes with the cluster.
		_, _ = e.send("DELETE", setsPath+"?labelSelector=bench%3D"+name, jsonType, struct{}{})
		_, _ = e.send("DELETE", webhooksPath+"/"+name, jsonType, struct{}{})
	}, err
}

// until tries a step again and again, as one must until the API server has taken up a webhook.
func until(what string, done func() (bool, error)) error {
	for range 300 {
		if isDone, err := done(); isDone || err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("gave up waiting until %s", what)
}
