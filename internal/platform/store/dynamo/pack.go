package dynamo

import (
	"bytes"
	"compress/flate"
	"io"
	"sync"
)

// DynamoDB bills a write for each KiB that it starts, and a payment is just over
// one. Invoices, hashes and IDs are text of four or five bits a character, so
// Huffman coding alone takes off a third.
const packFromBytes = 768

var packers = sync.Pool{New: func() any {
	packer, _ := flate.NewWriter(nil, flate.HuffmanOnly) // It fails only for an unknown level.
	return packer
}}

// pack returns short data as it is.
func pack(data []byte) []byte {
	if len(data) < packFromBytes {
		return data
	}
	packer, _ := packers.Get().(*flate.Writer)
	defer packers.Put(packer)
	var packed bytes.Buffer
	packer.Reset(&packed)
	_, _ = packer.Write(data) // A buffer takes every write.
	_ = packer.Close()
	return packed.Bytes()
}

func unpack(packed []byte) ([]byte, error) {
	return io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
}
