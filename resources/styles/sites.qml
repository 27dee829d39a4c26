<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|MapTips" labelsEnabled="1">
  <renderer-v2 type="RuleRenderer" enableorderby="1">
    <rules key="sites">
      <rule key="sites-0" symbol="0" label="Site" filter="coalesce(outcome, '') != 'rejected'" scalemindenom="3600" scalemaxdenom="20000"/>
      <rule key="sites-1" symbol="1" label="Site of mostly buildings" filter="coalesce(outcome, '') != 'rejected' AND changed_m2 &gt;= ground_m2" scalemindenom="20000"/>
      <rule key="sites-2" symbol="2" label="Site of mostly ground" filter="coalesce(outcome, '') != 'rejected' AND changed_m2 &lt; ground_m2" scalemindenom="20000"/>
    </rules>
    <symbols>
      <symbol type="fill" name="0" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.6"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="255,255,255,255"/>
            <Option type="QString" name="line_width" value="0.2"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="1" alpha="1" clip_to_extent="0">
        <layer class="CentroidFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="point_on_surface" value="1"/>
            <Option type="QString" name="point_on_all_parts" value="0"/>
          </Option>
          <symbol type="marker" name="@dot" alpha="1">
            <layer class="SimpleMarker" enabled="1">
              <Option type="Map">
                <Option type="QString" name="name" value="circle"/>
                <Option type="QString" name="color" value="86,180,233,225"/>
                <Option type="QString" name="outline_color" value="20,28,36,255"/>
                <Option type="QString" name="outline_width" value="0.25"/>
                <Option type="QString" name="size" value="4"/>
              </Option>
              <data_defined_properties>
                <Option type="Map">
                  <Option type="Map" name="properties">
                    <Option type="Map" name="size">
                      <Option type="bool" name="active" value="true"/>
                      <Option type="int" name="type" value="3"/>
                      <Option type="QString" name="expression" value="clamp(1.5, sqrt(changed_m2 + ground_m2) / 16 * (20000 / @map_scale) ^ 0.4, 10)"/>
                    </Option>
                  </Option>
                </Option>
              </data_defined_properties>
            </layer>
          </symbol>
        </layer>
      </symbol>
      <symbol type="fill" name="2" alpha="1" clip_to_extent="0">
        <layer class="CentroidFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="point_on_surface" value="1"/>
            <Option type="QString" name="point_on_all_parts" value="0"/>
          </Option>
          <symbol type="marker" name="@dot" alpha="1">
            <layer class="SimpleMarker" enabled="1">
              <Option type="Map">
                <Option type="QString" name="name" value="circle"/>
                <Option type="QString" name="color" value="245,239,224,225"/>
                <Option type="QString" name="outline_color" value="20,28,36,255"/>
                <Option type="QString" name="outline_width" value="0.25"/>
                <Option type="QString" name="size" value="4"/>
              </Option>
              <data_defined_properties>
                <Option type="Map">
                  <Option type="Map" name="properties">
                    <Option type="Map" name="size">
                      <Option type="bool" name="active" value="true"/>
                      <Option type="int" name="type" value="3"/>
                      <Option type="QString" name="expression" value="clamp(1.5, sqrt(changed_m2 + ground_m2) / 16 * (20000 / @map_scale) ^ 0.4, 10)"/>
                    </Option>
                  </Option>
                </Option>
              </data_defined_properties>
            </layer>
          </symbol>
        </layer>
      </symbol>
    </symbols>
    <orderby>
      <orderByClause asc="0" nullsFirst="0">changed_m2 + ground_m2</orderByClause>
    </orderby>
  </renderer-v2>
  <labeling type="rule-based">
    <rules key="sites">
      <rule key="captions" description="Captions of the largest sites" scalemindenom="3600" scalemaxdenom="20000">
        <settings calloutType="simple">
          <text-style isExpression="1" fieldName="char(8194) || replace(wordwrap(caption, 26), char(10), char(8194) || char(10) || char(8194)) || char(8194)" fontFamily="Arial" fontWeight="50" fontSize="8.5" fontSizeUnit="Point" textColor="255,255,255,255" textOpacity="1">
            <background shapeDraw="1" shapeType="0" shapeSizeType="0" shapeSizeX="0" shapeSizeY="0.5" shapeSizeUnit="MM" shapeRadiiX="1" shapeRadiiY="1" shapeRadiiUnit="MM" shapeFillColor="20,28,36,255" shapeOpacity="0.82" shapeBorderWidth="0"/>
          </text-style>
          <text-format multilineAlign="1"/>
          <placement placement="8" polygonPlacementFlags="1" dist="5" distUnits="MM" priority="10"/>
          <rendering drawLabels="1" obstacle="1" limitNumLabels="1" maxNumLabels="6" obstacleType="0" obstacleFactor="0.9"/>
          <callout type="simple">
            <Option type="Map">
              <Option type="QString" name="enabled" value="1"/>
              <Option type="QString" name="anchorPoint" value="point_on_exterior"/>
              <Option type="QString" name="lineSymbol" value="&lt;symbol type='line' name='symbol' alpha='1'&gt;&lt;layer class='SimpleLine' enabled='1'&gt;&lt;Option type='Map'&gt;&lt;Option type='QString' name='line_color' value='20,28,36,150'/&gt;&lt;Option type='QString' name='line_width' value='0.7'/&gt;&lt;Option type='QString' name='joinstyle' value='round'/&gt;&lt;/Option&gt;&lt;/layer&gt;&lt;layer class='SimpleLine' enabled='1'&gt;&lt;Option type='Map'&gt;&lt;Option type='QString' name='line_color' value='255,255,255,255'/&gt;&lt;Option type='QString' name='line_width' value='0.3'/&gt;&lt;Option type='QString' name='joinstyle' value='round'/&gt;&lt;/Option&gt;&lt;/layer&gt;&lt;/symbol&gt;"/>
            </Option>
          </callout>
        </settings>
      </rule>
      <rule key="summaries" description="Sizes of the largest sites" scalemindenom="20000">
        <settings calloutType="simple">
          <text-style isExpression="1" fieldName="char(8194) || replace(with_variable('m2', changed_m2 + ground_m2, if(@changecap_units = 'us', if(@m2 &lt; 1000, format_number(@m2 / 0.09290304, 0) || ' sq ft', format_number(@m2 / 4046.8564224, 1) || ' acres'), if(@m2 &lt; 1000, format_number(@m2, 0) || ' m²', format_number(@m2 / 10000, 1) || ' ha'))) || ' changed' || if(footprints &gt; 1, char(10) || footprints || ' buildings', ''), char(10), char(8194) || char(10) || char(8194)) || char(8194)" fontFamily="Arial" fontWeight="50" fontSize="8.5" fontSizeUnit="Point" textColor="255,255,255,255" textOpacity="1">
            <background shapeDraw="1" shapeType="0" shapeSizeType="0" shapeSizeX="0" shapeSizeY="0.5" shapeSizeUnit="MM" shapeRadiiX="1" shapeRadiiY="1" shapeRadiiUnit="MM" shapeFillColor="20,28,36,255" shapeOpacity="0.82" shapeBorderWidth="0"/>
          </text-style>
          <text-format multilineAlign="1"/>
          <placement placement="0" centroidWhole="1" dist="9" distUnits="MM" priority="10"/>
          <rendering drawLabels="1" obstacle="0" limitNumLabels="1" maxNumLabels="5"/>
          <callout type="simple">
            <Option type="Map">
              <Option type="QString" name="enabled" value="1"/>
              <Option type="QString" name="anchorPoint" value="centroid"/>
              <Option type="QString" name="lineSymbol" value="&lt;symbol type='line' name='symbol' alpha='1'&gt;&lt;layer class='SimpleLine' enabled='1'&gt;&lt;Option type='Map'&gt;&lt;Option type='QString' name='line_color' value='20,28,36,150'/&gt;&lt;Option type='QString' name='line_width' value='0.7'/&gt;&lt;Option type='QString' name='joinstyle' value='round'/&gt;&lt;/Option&gt;&lt;/layer&gt;&lt;layer class='SimpleLine' enabled='1'&gt;&lt;Option type='Map'&gt;&lt;Option type='QString' name='line_color' value='255,255,255,255'/&gt;&lt;Option type='QString' name='line_width' value='0.3'/&gt;&lt;Option type='QString' name='joinstyle' value='round'/&gt;&lt;/Option&gt;&lt;/layer&gt;&lt;/symbol&gt;"/>
            </Option>
          </callout>
        </settings>
      </rule>
    </rules>
  </labeling>
  <mapTip enabled="1">&lt;b&gt;Measured: [% replace(coalesce(summary, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %]&lt;/b&gt;&lt;br&gt;[% replace(coalesce(caption, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %]</mapTip>
</qgis>
