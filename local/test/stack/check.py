"""Checks a template with cfn-lint and the SAM translator, offline.

Prints each problem and exits with 1 if there is any.
"""

import sys
from pathlib import Path

from cfnlint.api import ManualArgs, lint
from samtranslator.model.exceptions import InvalidDocumentException
from samtranslator.translator.transform import transform
from samtranslator.yaml_helper import yaml_parse


class NoManagedPolicies:
    """Stands in for the loader that would ask IAM. The template names none of AWS's."""

    def load(self) -> dict[str, str]:
        return {}


def translation_problems(text: str) -> list[str]:
    template = yaml_parse(text)
    for resource in template["Resources"].values():
        if resource["Type"] == "AWS::Serverless::Function":
            resource["Properties"]["CodeUri"] = "s3://bucket/code"  # as `sam deploy` does
    try:
        transform(template, {}, NoManagedPolicies())
    except InvalidDocumentException as invalid:
        return [cause.message for cause in invalid.causes]
    return []


def main() -> int:
    text = Path(sys.argv[1]).read_text(encoding="utf-8")
    matches = lint(text, config=ManualArgs(regions=["us-east-1"], include_checks=["I"]))
    problems = [str(match) for match in matches] + translation_problems(text)
    print(*problems, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
