package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

// Arguments are an operation's input as the caller gave it, not yet checked.
// Numbers are json.Number, so that none is rounded on its way in.
type Arguments = map[string]any

// Given supplies Operation.Call with arguments that need no parsing.
func Given(arguments Arguments) func() (Arguments, error) {
	return func() (Arguments, error) { return arguments, nil }
}

// ParseArguments reads a JSON object. Nothing at all, or null, is an empty one.
func ParseArguments(data []byte) (Arguments, error) {
	if err := untrusted.Check(data); err != nil {
		return nil, invalid("The JSON of the arguments %v.", err)
	}
	var arguments Arguments
	if err := decode(data, &arguments); err != nil && !errors.Is(err, io.EOF) {
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, invalid("The arguments must be a JSON object, not a JSON %s.", mistyped.Value)
		}
		return nil, invalid("The arguments are not valid JSON: %v.", err)
	}
	if arguments == nil {
		arguments = Arguments{}
	}
	return arguments, nil
}

func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("text follows the first value")
	}
	return nil
}

// bind checks arguments against the schema of In and fills one in.
func bind[In any](schema *huma.Schema, arguments Arguments) (In, error) {
	var input In
	clean, err := normalize(schema, "", arguments)
	if err != nil {
		return input, err
	}
	var result huma.ValidateResult
	huma.Validate(inputSchemas{}, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, clean, &result)
	if broken, ok := errors.AsType[*huma.ErrorDetail](errors.Join(result.Errors...)); ok {
		return input, invalid("The argument %s is not valid: %s.", quote(broken.Location), broken.Message)
	}
	data, err := json.Marshal(clean)
	if err != nil {
		return input, err
	}
	if err := decode(data, &input); err != nil {
		return input, invalid("The arguments are not valid: %v.", err)
	}
	return input, nil
}

// normalize converts what has exactly one reading, such as "500" for 500, and
// refuses what would need a guess. It follows the schema, so it goes no deeper
// than the schema does, however the value is nested.
func normalize(schema *huma.Schema, name string, value any) (any, error) {
	text, isText := value.(string)
	switch schema.Type {
	case huma.TypeInteger:
		return wholeNumber(name, value)
	case huma.TypeString:
		if number, ok := value.(json.Number); ok && name == "fiatAmount" {
			return number.String(), nil
		}
	case huma.TypeBoolean:
		if truth := strings.ToLower(text); truth == "true" || truth == "false" {
			return truth == "true", nil
		}
	case huma.TypeObject:
		if isText { // Models often send an object as a string of JSON.
			if parsed, err := ParseArguments([]byte(text)); err == nil {
				value = parsed
			}
		}
		if fields, ok := value.(Arguments); ok && schema.AdditionalProperties == false {
			return normalizeFields(schema, name, fields)
		}
	}
	return value, nil
}

func normalizeFields(schema *huma.Schema, parent string, fields Arguments) (Arguments, error) {
	if parent != "" {
		parent += "."
	}
	clean := make(Arguments, len(fields))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		property, known := schema.Properties[name]
		if !known {
			return nil, invalid("There is no argument %s. %s", quote(parent+name), knownArguments(schema))
		}
		if fields[name] == nil {
			continue
		}
		value, err := normalize(property, parent+name, fields[name])
		if err != nil {
			return nil, err
		}
		clean[name] = value
	}
	for _, name := range schema.Required {
		if _, given := clean[name]; !given {
			return nil, invalid("The argument %s is required.", quote(parent+name))
		}
	}
	return clean, nil
}

func knownArguments(schema *huma.Schema) string {
	if len(schema.Properties) == 0 {
		return "This takes none."
	}
	return "The arguments are: " + strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", ") + "."
}

// shortNumber bounds the work of reading a JSON number exactly.
var shortNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[-.\d]{1,40}([eE][-+]?\d{1,2})?$`) })

// wholeNumber takes a JSON number with no fraction (500.0 has none), or digits
// in a string. A string may have no point: "1.000" is a thousand to many people.
func wholeNumber(name string, value any) (int64, error) {
	switch given := value.(type) {
	case string:
		if n, err := strconv.ParseInt(strings.TrimSpace(given), 10, 64); err == nil {
			return n, nil
		}
	case json.Number:
		if shortNumber().MatchString(string(given)) {
			if exact, ok := new(big.Rat).SetString(string(given)); ok && exact.IsInt() && exact.Num().IsInt64() {
				return exact.Num().Int64(), nil
			}
		}
	}
	return 0, invalid("The argument %s must be a whole number of up to 18 digits, with no fraction, separator or unit.", quote(name))
}

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidArgument, format, args...)
}

// quote repeats a name that the caller gave. It redacts before it shortens,
// because half a secret would no longer be recognized.
func quote(name string) string { return fmt.Sprintf("%.64q", redact.Text(name)) }
