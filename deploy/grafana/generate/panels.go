package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// board lays panels out in the order in which they are added.
type board struct {
	*dashboard.DashboardBuilder
	panels uint32
}

func emptyBoard() board {
	all := dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: new("All")},
		Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	}
	builder := dashboard.NewDashboardBuilder("ftpclaim") //nolint:staticcheck // its successor's format is only for the latest Grafana
	builder.Uid("ftpclaim").Tags([]string{"ftpclaim"}).
		Description("Deliveries, backlog and faults of ftpclaim's feeds.").
		Time("now-1h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(dashboard.NewQueryVariableBuilder("feed").Label("Feed").Datasource(datasource).
			Query(dashboard.StringOrMap{String: new("label_values(ftpclaim_build_info, feed)")}).
			Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
			Multi(true).IncludeAll(true).AllValue(".+").Current(all))
	return board{DashboardBuilder: builder}
}

func (b *board) nextID() uint32 {
	b.panels++
	return b.panels
}

func (b *board) row(title string) { b.WithRow(dashboard.NewRowBuilder(title).Id(b.nextID())) }

// figure adds a number for each feed, six to a row.
func (b *board) figure(title, description, unit, expr string, steps []dashboard.Threshold) {
	b.WithPanel(stat.NewPanelBuilder().Id(b.nextID()).Title(title).Description(description).
		Span(4).Height(4).Datasource(datasource).Unit(unit).NoValue("unknown").
		GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue).Orientation(common.VizOrientationAuto).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(steps)).
		WithTarget(prometheus.NewDataqueryBuilder().RefId("A").Expr(expr).LegendFormat("{{feed}}").Instant()))
}

func colors(below string, limit float64, from string) []dashboard.Threshold {
	return []dashboard.Threshold{{Color: below}, {Value: &limit, Color: from}}
}

type query struct{ expr, legend string }

// graph adds a time series, three to a row.
func (b *board) graph(title, description, unit string, queries ...query) {
	panel := timeseries.NewPanelBuilder().Id(b.nextID()).Title(title).Description(description).
		Span(8).Height(8).Datasource(datasource).Unit(unit).Min(0).FillOpacity(10).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	for i, q := range queries {
		panel.WithTarget(prometheus.NewDataqueryBuilder().RefId(string(rune('A' + i))).Expr(q.expr).LegendFormat(q.legend).Range())
	}
	b.WithPanel(panel)
}
