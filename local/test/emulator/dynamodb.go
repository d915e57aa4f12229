package emulator

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
)

// Fault is something that DynamoDB does and DynamoDB Local never does.
type Fault int

// The faults. One that does not suit an operation lets it through.
const (
	NoFault Fault = iota
	// Conflict refuses a write because a transaction has one of its items.
	Conflict
	// Throttle refuses any call. A transaction is cancelled for it.
	Throttle
	// Unprocessed reads only the last key of a batch, or none if it has just one.
	Unprocessed
	// LoseAnswer carries out the call and then drops the connection.
	LoseAnswer
	// LoseRequest drops the connection first.
	LoseRequest
)

// DynamoDB passes calls on to DynamoDB Local, and injects faults on the way.
type DynamoDB struct {
	Endpoint string

	decide atomic.Pointer[func(operation string, input []byte) Fault]
	meter  atomic.Pointer[meter]
}

// Inject has decide pick the fault of each call, and of each retry of one.
func (d *DynamoDB) Inject(decide func(operation string, input []byte) Fault) { d.decide.Store(&decide) }

func (d *DynamoDB) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	input, err := io.ReadAll(r.Body)
	fault, op, meter := NoFault, operation(r), d.meter.Load()
	if decide := d.decide.Load(); decide != nil {
		fault = (*decide)(op, input)
	}
	cancel := func(code string) {
		refuse(w, "TransactionCanceledException", map[string]any{"CancellationReasons": []map[string]string{{"Code": "None"}, {"Code": code}}})
	}
	switch {
	case err != nil || fault == LoseRequest:
		panic(http.ErrAbortHandler)
	case fault == Conflict && op == "TransactWriteItems":
		cancel("TransactionConflict")
	case fault == Conflict && op == "PutItem":
		refuse(w, "TransactionConflictException", nil)
	case fault == Throttle && op == "TransactWriteItems":
		cancel("ThrottlingError")
	case fault == Throttle:
		refuse(w, "ThrottlingException", nil)
	case fault == Unprocessed && op == "BatchGetItem":
		d.getLastKey(w, r, input)
	case meter != nil:
		status, output := d.metered(meter, r, input)
		answer(w, status, output)
	default:
		status, output := d.forward(r, op, input)
		if fault == LoseAnswer {
			panic(http.ErrAbortHandler)
		}
		answer(w, status, output)
	}
}

func (d *DynamoDB) getLastKey(w http.ResponseWriter, r *http.Request, input []byte) {
	type tableKeys map[string]struct {
		Keys           []json.RawMessage
		ConsistentRead bool
	}
	var batch struct{ RequestItems tableKeys }
	_ = json.Unmarshal(input, &batch) // The SDK wrote it.
	left := maps.Clone(batch.RequestItems)
	status, output := http.StatusOK, map[string]any{}
	for table, asked := range left {
		if last := len(asked.Keys) - 1; last > 0 {
			read := asked
			read.Keys, asked.Keys = asked.Keys[last:], asked.Keys[:last]
			batch.RequestItems[table], left[table] = read, asked
			input, _ = json.Marshal(batch) // It was just decoded.
			status, output = d.forward(r, operation(r), input)
		}
	}
	output["UnprocessedKeys"] = left
	answer(w, status, output)
}

func (d *DynamoDB) forward(r *http.Request, op string, input []byte) (status int, output map[string]any) {
	// DynamoDB finishes a call whether or not its caller is still there.
	request, err := http.NewRequestWithContext(context.WithoutCancel(r.Context()), http.MethodPost, d.Endpoint, bytes.NewReader(input))
	if err != nil {
		panic(err)
	}
	for _, name := range []string{"Authorization", "Content-Type", "X-Amz-Date"} {
		request.Header.Set(name, r.Header.Get(name))
	}
	request.Header.Set("X-Amz-Target", "DynamoDB_20120810."+op)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(&output) != nil {
		panic(http.ErrAbortHandler)
	}
	return response.StatusCode, output
}

// operation names the call of a service that speaks AWS's JSON protocol.
func operation(r *http.Request) string {
	_, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return name
}

func refuse(w http.ResponseWriter, exception string, details map[string]any) {
	output := map[string]any{"__type": exception, "message": "emulated"}
	maps.Copy(output, details)
	w.Header().Set("X-Amzn-ErrorType", exception)
	answer(w, http.StatusBadRequest, output)
}

func answer(w http.ResponseWriter, status int, output map[string]any) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(output) // The caller may have gone.
}
