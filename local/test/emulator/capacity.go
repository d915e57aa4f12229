package emulator

import (
	"bytes"
	"encoding/json"
	"net/http"
	"sync"
)

const (
	readUnitBytes  = 4 << 10
	writeUnitBytes = 1 << 10
)

// Units are the request units that DynamoDB bills.
type Units struct{ Read, Write float64 }

// meter applies AWS's published rules to the items that pass. DynamoDB Local's
// own figures are of no use: it bills a read of an absent item as nothing, and
// a transaction's parts twice over.
type meter struct {
	mu    sync.Mutex
	units Units
}

// Measure returns the units that calls consume while work runs.
func (d *DynamoDB) Measure(work func()) Units {
	m := new(meter)
	d.meter.Store(m)
	defer d.meter.Store(nil)
	work()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.units
}

type item map[string]struct {
	S string `json:",omitempty"`
	N string `json:",omitempty"`
	B []byte `json:",omitempty"`
}

func (it item) bytes() (size int) {
	for name, value := range it {
		if size += len(name) + len(value.S) + len(value.B); value.N != "" {
			size += (len(value.N)+1)/2 + 1
		}
	}
	return size
}

func units(sizeBytes, unitBytes int) float64 {
	return float64(max(1, (sizeBytes+unitBytes-1)/unitBytes))
}

type write struct {
	TableName string
	Item, Key item
}

// metered is forward, with the call's units added to m.
func (d *DynamoDB) metered(m *meter, r *http.Request, input []byte) (int, map[string]any) {
	var asked struct {
		write
		IndexName     string
		TransactItems []map[string]write
		RequestItems  map[string]struct{ Keys []item }
	}
	var used Units
	_ = json.Unmarshal(input, &asked) // The SDK wrote it.
	if asked.Item != nil || asked.Key != nil {
		used.Write = d.writeUnits(r, operation(r), asked.write, 1)
	}
	for _, part := range asked.TransactItems {
		for kind, w := range part {
			used.Write += d.writeUnits(r, kind, w, 2)
		}
	}

	status, output := d.forward(r, operation(r), input)
	var answered struct {
		Items     []item
		Responses map[string][]item
	}
	convert(output, &answered)
	for table, batch := range asked.RequestItems {
		used.Read += float64(len(batch.Keys) - len(answered.Responses[table])) // the absent ones
		for _, it := range answered.Responses[table] {
			used.Read += units(it.bytes(), readUnitBytes)
		}
	}
	if operation(r) == "Query" {
		total := 0
		for _, it := range answered.Items {
			total += it.bytes()
		}
		if used.Read = units(total, readUnitBytes); asked.IndexName != "" {
			used.Read /= 2 // not a consistent read
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	m.units = Units{m.units.Read + used.Read, m.units.Write + used.Write}
	return status, output
}

// writeUnits bills the larger of the item before and after, and one more for
// each entry that enters or leaves the index.
func (d *DynamoDB) writeUnits(r *http.Request, kind string, w write, factor float64) float64 {
	key := w.Key
	if key == nil {
		key = item{"pk": w.Item["pk"], "sk": w.Item["sk"]}
	}
	input, _ := json.Marshal(map[string]any{"TableName": w.TableName, "Key": key}) // It was just decoded.
	_, output := d.forward(r, "GetItem", input)
	var before struct{ Item item }
	convert(output, &before)

	total := factor * units(max(before.Item.bytes(), w.Item.bytes()), writeUnitBytes)
	if kind != "ConditionCheck" && (before.Item["l"].S != w.Item["l"].S || !bytes.Equal(before.Item["p"].B, w.Item["p"].B)) {
		for _, it := range []item{before.Item, w.Item} {
			if it["l"].S != "" {
				total++
			}
		}
	}
	return total
}

func convert(output map[string]any, into any) {
	text, _ := json.Marshal(output) // It was just decoded.
	_ = json.Unmarshal(text, into)
}
