package activity

import (
	"cmp"
	"slices"
	"strings"
)

// None is the text of a value that is not set.
const None = "none"

// Change is a value before and after, in words for people.
type Change struct {
	Field  string `json:"field"`
	Before string `json:"before,omitempty" doc:"Absent if the thing is new"`
	After  string `json:"after"`

	// implied keeps the change out of the sentence.
	implied bool
}

// Changed returns a change that the sentence spells out. Empty text is None.
func Changed(field, before, after string) Change {
	return Change{Field: field, Before: cmp.Or(before, None), After: cmp.Or(after, None)}
}

// Implied returns a change that is stored, but that the sentence's verb already tells.
func Implied(field, before, after string) Change {
	change := Changed(field, before, after)
	change.implied = true
	return change
}

// Value is one setting in words. Text is empty if it is not set.
type Value struct{ Field, Text string }

// Diff compares two lists of the same fields.
func Diff(before, after []Value) (changes []Change) {
	for i, value := range after {
		if value != before[i] {
			changes = append(changes, Changed(value.Field, before[i].Text, value.Text))
		}
	}
	return changes
}

// Initial returns the values that are set on something new.
func Initial(values ...Value) (changes []Change) {
	for _, value := range values {
		if value.Text != "" {
			changes = append(changes, Change{Field: value.Field, After: value.Text})
		}
	}
	return changes
}

// String is the change as a part of a sentence.
func (c Change) String() string {
	switch {
	case c.Before == "":
		return c.Field + " " + c.After
	case c.Before == None:
		return c.Field + " set to " + c.After
	case c.After == None:
		return c.Field + " removed (it was " + c.Before + ")"
	default:
		return c.Field + " from " + c.Before + " to " + c.After
	}
}

// listed is the end of a sentence that spells out changes.
func listed(changes []Change) string {
	var parts []string
	for _, c := range slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.implied }) {
		parts = append(parts, c.String())
	}
	if parts == nil {
		return ""
	}
	return ": " + strings.Join(parts, "; ")
}
