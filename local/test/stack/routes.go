package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const defaultRoute = "$default"

// routes follows each route through its integration to a function that the
// gateway has permission to invoke.
func (t *template) routes(functions map[string]*Function) (map[string]*Function, error) {
	type properties struct{ RouteKey, Target, IntegrationURI, PayloadFormatVersion, FunctionName, Principal string }
	read := map[string]properties{}
	var err error
	for id, r := range t.Resources {
		if strings.HasPrefix(r.Type, "AWS::ApiGatewayV2::") || r.Type == "AWS::Lambda::Permission" {
			var p properties
			err = errors.Join(err, json.Unmarshal(r.Properties, &p))
			read[id] = p
		}
	}

	invocable := map[string]*Function{}
	for _, f := range functions {
		for _, p := range read {
			if p.FunctionName == f.ID && p.Principal == "apigateway.amazonaws.com" {
				invocable[f.ID+".Arn"] = f
			}
		}
	}
	routes := map[string]*Function{}
	for id, route := range read {
		if route.RouteKey == "" {
			continue
		}
		integration := read[strings.TrimPrefix(route.Target, "integrations/")]
		if routes[route.RouteKey] = invocable[integration.IntegrationURI]; routes[route.RouteKey] == nil || integration.PayloadFormatVersion != "2.0" {
			err = errors.Join(err, fmt.Errorf("%s leads to no function that the gateway may invoke with payload 2.0", id))
		}
	}
	return routes, err
}

// Route picks a path's route as API Gateway does: an exact one, else the longest
// that ends in {proxy+}, else the default. The template has routes of no other kind.
func (s *Stack) Route(path string) (key string, function *Function) {
	key = "ANY " + path
	for rest := strings.TrimRight(path, "/"); s.routes[key] == nil && key != defaultRoute; {
		key = defaultRoute
		if slash := strings.LastIndexByte(rest, '/'); slash >= 0 {
			rest = rest[:slash]
			key = "ANY " + rest + "/{proxy+}"
		}
	}
	return key, s.routes[key]
}
