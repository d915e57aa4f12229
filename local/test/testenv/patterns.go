package testenv

import (
	"net/http"
	"reflect"
)

// Patterns returns what is registered in a ServeMux, which has no method for that.
func Patterns(t T, mux *http.ServeMux) map[string]bool {
	t.Helper()
	found := map[string]bool{}
	if findPatterns(reflect.ValueOf(mux), found); len(found) == 0 {
		t.Fatalf("testenv: no route was found in the mux")
	}
	return found
}

func findPatterns(v reflect.Value, found map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		findPatterns(v.Elem(), found)
	case reflect.Struct:
		if v.Type().String() == "http.pattern" {
			found[v.FieldByName("str").String()] = true
			return
		}
		for _, field := range v.Fields() {
			findPatterns(field, found)
		}
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			findPatterns(element, found)
		}
	default:
	}
}
