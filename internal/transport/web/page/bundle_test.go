package page

import (
	"io/fs"
	"regexp"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestABundleHasEachModuleOnceBeforeItsImporters(t *testing.T) {
	got, err := bundle(fstest.MapFS{
		"main.js":   {Data: []byte("import \"./effect.js\";\r\nimport { one, two } from \"./shared.js\";\r\ntwo(one);")},
		"effect.js": {Data: []byte("import { two } from \"./shared.js\";\ntwo();")},
		"shared.js": {Data: []byte("export const one = 1;\nexport async function two() {}")},
	}, "main.js")
	const want = `"use strict";
const modules = {};
modules["shared.js"] = (() => {
const one = 1;
async function two() {}
return { one, two };
})();
modules["effect.js"] = (() => {
const { two } = modules["shared.js"];
two();
return {  };
})();
modules["main.js"] = (() => {

const { one, two } = modules["shared.js"];
two(one);
return {  };
})();
`
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestEveryAssetUsesOnlyImportsAndExportsThatCanBeBundled(t *testing.T) {
	unbundled := regexp.MustCompile(`(?m)^(@import|import|export|await)\b.*`)
	names, _ := fs.Glob(assets, "*")
	if len(names) == 0 {
		t.Fatal("there are no assets")
	}
	for _, name := range names {
		content, err := bundle(assets, name)
		if lines := unbundled.FindAllString(content, -1); err != nil || len(lines) > 0 {
			t.Errorf("%s: %v %q", name, err, lines)
		}
	}
}
