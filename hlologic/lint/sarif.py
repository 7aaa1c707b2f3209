"""Findings as SARIF 2.1.0, for code-scanning services."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import quote

from hlologic.lint.catalog import Check
from hlologic.lint.findings import Finding, Notice, Report
from hlologic.lint.streams import DeferredArray, JsonArray

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "SRCROOT"


class SarifPrinter:
    def __init__(self, out: TextIO, checks: Sequence[Check], version: str) -> None:
        self._out = out
        self._indices = {check.id: index for index, check in enumerate(checks)}
        self._notifications = DeferredArray()
        self._failed = False
        tool = {"driver": {"name": "hlologic", "version": version, "rules": [_rule(c) for c in checks]}}
        roots = {_ROOT: {"uri": Path.cwd().as_uri().rstrip("/") + "/"}}
        out.write(f'{{"$schema": "{_SCHEMA}", "version": "2.1.0", "runs": [{{"tool": {json.dumps(tool)},\n')
        out.write(f'"originalUriBaseIds": {json.dumps(roots)}, "results": ')
        self._results = JsonArray(out)

    def add(self, report: Report, errors: Sequence[Notice] = ()) -> None:
        self._results.extend(map(self._result, report))
        self._failed |= bool(errors)
        skips = [Notice(skip.file, None, f"Skipped {skip.check}: {skip.reason}") for skip in report.skipped]
        for level, notices in (("error", errors), ("warning", report.warnings), ("note", skips)):
            self._notifications.extend(_notification(level, notice) for notice in notices)

    def finish(self, known: int = 0) -> None:
        self._results.close()
        succeeded = json.dumps(not self._failed)
        self._out.write(
            f', "invocations": [{{"executionSuccessful": {succeeded}, "toolExecutionNotifications": '
        )
        self._notifications.write_to(self._out)
        self._out.write("}]}]}\n")

    def _result(self, finding: Finding) -> dict[str, Any]:
        in_hlo = _location(finding.file, finding.line)
        path = (finding.module, finding.computation, finding.instruction)
        in_hlo["logicalLocations"] = [{"fullyQualifiedName": "/".join(filter(None, path))}]
        result = {
            "ruleId": finding.check,
            "ruleIndex": self._indices[finding.check],
            "level": finding.severity,
            "message": _message(finding.message),
            "locations": [_location(*finding.source) if finding.source else in_hlo],
            "partialFingerprints": {"hlologic/v1": finding.fingerprint},
        }
        if finding.source:
            result["relatedLocations"] = [{"id": 1, **in_hlo, "message": _message("In the HLO")}]
        if finding.cost is not None:
            result["properties"] = {"cost": finding.cost}
        return result


def _message(text: str) -> dict[str, str]:
    # In SARIF a single brace opens a placeholder, as `{0}` would in `f32[8]{0}`, and `[text](target)` is a link.
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "\\](")}


def _rule(check: Check) -> dict[str, Any]:
    summary = check.doc.summary or check.id
    return {
        "id": check.id,
        "shortDescription": _message(summary),
        "fullDescription": _message(summary),
        "help": _message(check.doc.prose or summary),
        "defaultConfiguration": {"level": check.severity},
    }


def _notification(level: str, notice: Notice) -> dict[str, Any]:
    locations = [_location(notice.file, notice.line)] if notice.file else []
    return {"level": level, "message": _message(notice.message), "locations": locations}


def _location(file: str, line: int | None) -> dict[str, Any]:
    """A file under the working directory is named relative to it, which is how services find it in a checkout."""
    path, root = Path(os.path.abspath(file)), Path.cwd()
    if path.is_relative_to(root):
        artifact = {"uri": quote(os.fsencode(path.relative_to(root).as_posix())), "uriBaseId": _ROOT}
    else:
        artifact = {"uri": path.as_uri()}
    region = {"region": {"startLine": line}} if line and line > 0 else {}
    return {"physicalLocation": {"artifactLocation": artifact, **region}}
