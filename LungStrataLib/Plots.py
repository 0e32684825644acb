"""Slicer's own charts."""

from collections.abc import Sequence

import slicer

from LungStrataLib.Nodes import ROLE, addNode
from LungStrataLib.Tables import Rows, fillTable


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
