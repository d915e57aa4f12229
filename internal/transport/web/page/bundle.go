package page

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

// These are the forms of import and export that assets may use.
var (
	styleImport  = regexp.MustCompile(`(?m)^@import "\./([\w.-]+)";$`)
	scriptImport = regexp.MustCompile(`(?m)^import (?:(\{[\w\s,]*\}) from )?"\./([\w.-]+)";$`)
	scriptExport = regexp.MustCompile(`(?m)^export ((?:async function|function|class|const) (\w+))`)
)

// bundle returns an asset with all that it imports, so that a browser needs one
// request for it. On Lambda each request takes one of few concurrent invocations.
func bundle(assets fs.FS, name string) (string, error) {
	b := bundler{assets: assets, added: map[string]bool{}}
	if path.Ext(name) == ".js" {
		b.out.WriteString("\"use strict\";\nconst modules = {};\n")
	}
	err := b.add(name)
	return b.out.String(), err
}

type bundler struct {
	assets fs.FS
	added  map[string]bool
	out    strings.Builder
}

// add writes a file once, after the files that it imports.
func (b *bundler) add(name string) error {
	if b.added[name] {
		return nil
	}
	b.added[name] = true
	content, err := fs.ReadFile(b.assets, name)
	if err != nil {
		return err
	}
	source := strings.ReplaceAll(string(content), "\r\n", "\n")
	imports, rewritten := styleImport, styleImport.ReplaceAllString(source, "")
	if path.Ext(name) == ".js" {
		imports, rewritten = scriptImport, asFunction(name, source)
	}
	for _, match := range imports.FindAllStringSubmatch(source, -1) {
		if err := b.add(match[len(match)-1]); err != nil {
			return err
		}
	}
	b.out.WriteString(rewritten)
	return nil
}

// asFunction gives a module a scope of its own, and stores its exports in modules.
func asFunction(name, source string) string {
	var exports []string
	for _, match := range scriptExport.FindAllStringSubmatch(source, -1) {
		exports = append(exports, match[2])
	}
	source = scriptImport.ReplaceAllStringFunc(source, func(statement string) string {
		match := scriptImport.FindStringSubmatch(statement)
		if match[1] == "" {
			return ""
		}
		return fmt.Sprintf("const %s = modules[%q];", match[1], match[2])
	})
	return fmt.Sprintf("modules[%q] = (() => {\n%s\nreturn { %s };\n})();\n", name, scriptExport.ReplaceAllString(source, "$1"), strings.Join(exports, ", "))
}
