<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|MapTips" labelsEnabled="1">
  <renderer-v2 type="RuleRenderer">
    <rules key="buildings">
      <rule key="buildings-0" symbol="0" label="Building" filter="lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'"/>
      <rule key="buildings-1" symbol="1" label="Accepted" filter="lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted'" scalemaxdenom="3600"/>
      <rule key="buildings-2" symbol="2" label="Needs a visit" filter="lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'check'" scalemaxdenom="20000"/>
      <rule key="buildings-3" symbol="3" label="Rejected" filter="lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'rejected'" scalemaxdenom="3600"/>
    </rules>
    <symbols>
      <symbol type="fill" name="0" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="enabled">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="NOT @map_scale &gt; 3600"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="86,180,233,0"/>
            <Option type="QString" name="outline_color" value="86,180,233,255"/>
            <Option type="QString" name="outline_width" value="0.4"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="fillColor">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="set_color_part(@value, 'alpha', if(@map_scale &gt; 3600, 235, if(lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted', 70, 0)))"/>
                </Option>
                <Option type="Map" name="outlineWidth">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="if(@map_scale &gt; 3600, 0.15, 0.4)"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
      <symbol type="fill" name="1" alpha="1" clip_to_extent="0">
        <layer class="CentroidFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="point_on_surface" value="1"/>
            <Option type="QString" name="point_on_all_parts" value="0"/>
          </Option>
          <symbol type="marker" name="@tick" alpha="1">
            <layer class="SimpleMarker" enabled="1">
              <Option type="Map">
                <Option type="QString" name="name" value="circle"/>
                <Option type="QString" name="color" value="255,255,255,255"/>
                <Option type="QString" name="outline_color" value="20,28,36,255"/>
                <Option type="QString" name="outline_width" value="0.2"/>
                <Option type="QString" name="size" value="3.2"/>
              </Option>
            </layer>
            <layer class="FontMarker" enabled="1">
              <Option type="Map">
                <Option type="QString" name="chr" value="✓"/>
                <Option type="QString" name="font" value="Arial"/>
                <Option type="QString" name="color" value="20,28,36,255"/>
                <Option type="QString" name="size" value="2.8"/>
                <Option type="QString" name="offset" value="0,-0.2"/>
              </Option>
            </layer>
          </symbol>
        </layer>
      </symbol>
      <symbol type="fill" name="2" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="1.1"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="255,64,200,255"/>
            <Option type="QString" name="line_width" value="0.7"/>
            <Option type="QString" name="line_style" value="dot"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="3" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="190,190,190,255"/>
            <Option type="QString" name="line_width" value="0.25"/>
            <Option type="QString" name="line_style" value="dash"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <labeling type="simple">
    <settings>
      <text-style isExpression="1" fieldName="''" fontFamily="Arial"/>
      <placement placement="1"/>
      <rendering drawLabels="0" obstacle="1" obstacleType="0" obstacleFactor="0.9" scaleVisibility="1" scaleMin="0" scaleMax="3600"/>
    </settings>
  </labeling>
  <mapTip enabled="1">&lt;b&gt;Building, [% format_number(area_m2, 0) %] m²&lt;/b&gt;&lt;br&gt;Score [% format_number(score, 2) %]</mapTip>
</qgis>
