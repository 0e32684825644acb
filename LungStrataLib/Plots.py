"""Slicer's own charts."""

from collections.abc import Sequence

import slicer

from LungStrataLib.Nodes import ROLE, addNode
from LungStrataLib.Tables import Rows, fillTable

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#555555", "#393B79", "#637939", "#8C6D31")


def addChart(name: str, xTitle: str, yTitle: str, role: str) -> slicer.vtkMRMLPlotChartNode:
    chart = addNode("vtkMRMLPlotChartNode", name, role)
    chart.SetTitle(name)
    chart.SetXAxisTitle(xTitle)
    chart.SetYAxisTitle(yTitle)
    return chart


def addSeries(
    chart: slicer.vtkMRMLPlotChartNode,
    name: str,
    rows: Rows,
    columns: Sequence[str],
    colour: str,
    *,
    line: bool = False,
    markers: bool = False,
) -> None:
    """Plot two ``columns`` of the rows in a ``#rrggbb`` colour. Points are labelled with their ``id``, if any."""
    role = chart.GetAttribute(ROLE)
    table = fillTable(addNode("vtkMRMLTableNode", f"{chart.GetName()}: {name}", role), rows)
    table.HideFromEditorsOn()
    series = addNode("vtkMRMLPlotSeriesNode", name, role)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetPlotType(series.PlotTypeScatter)
    series.SetXColumnName(columns[0])
    series.SetYColumnName(columns[1])
    if "id" in rows[0]:
        series.SetLabelColumnName("id")
    series.SetLineStyle(series.LineStyleSolid if line else series.LineStyleNone)
    series.SetMarkerStyle(series.MarkerStyleCircle if markers else series.MarkerStyleNone)
    series.SetColor(*(channel / 255 for channel in bytes.fromhex(colour[1:])))
    chart.AddAndObservePlotSeriesNodeID(series.GetID())


def addSurvivalChart(name: str, rows: Rows, group: str, role: str, colours: Sequence[str] = COLOURS) -> None:
    """From the rows of a ``kaplan_meier.csv``, if there are any. The column ``group`` numbers the curves from 1."""
    chart = addChart(name, "Time", "Share free of the event", role) if rows else None
    for number in sorted({int(row[group]) for row in rows}):
        curve = [row for row in rows if int(row[group]) == number]
        levels = zip([{"survival": "1"}, *curve], curve, strict=False)
        steps = [{"time": now["time"], "survival": at["survival"]} for last, now in levels for at in (last, now)]
        colour = colours[(number - 1) % len(colours)]
        addSeries(chart, f"{group.capitalize()} {number}", steps, ("time", "survival"), colour, line=True)


def resultNodes(role: str) -> dict[str, slicer.vtkMRMLNode]:
    """The charts, tables and volumes of a study in the scene, by name."""
    classes = ("vtkMRMLPlotChartNode", "vtkMRMLTableNode", "vtkMRMLScalarVolumeNode")
    nodes = (node for className in classes for node in slicer.util.getNodesByClass(className))
    return {node.GetName(): node for node in nodes if node.GetAttribute(ROLE) == role and not node.GetHideFromEditors()}


def showResult(node: slicer.vtkMRMLNode) -> None:
    """Show a chart, a table or a volume, in a layout that has a view for it."""
    if node.IsA("vtkMRMLPlotChartNode"):
        slicer.modules.plots.logic().ShowChartInLayout(node)
    elif node.IsA("vtkMRMLTableNode"):
        layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
        if layout:
            layout.SetViewArrangement(slicer.modules.tables.logic().GetLayoutWithTable(layout.GetViewArrangement()))
        slicer.app.applicationLogic().GetSelectionNode().SetActiveTableID(node.GetID())
        slicer.app.applicationLogic().PropagateTableSelection()
    else:
        slicer.util.setSliceViewerLayers(background=node, foreground=None, fit=True)
