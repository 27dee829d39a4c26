<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|MapTips" labelsEnabled="1">
  <renderer-v2 type="RuleRenderer">
    <rules key="ground">
      <rule key="ground-0" symbol="0" label="Now buildings" filter="attribute('cover_after') = 'building' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'" scalemaxdenom="20000"/>
      <rule key="ground-1" symbol="1" label="Now paving" filter="attribute('cover_after') = 'paved' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'" scalemaxdenom="20000"/>
      <rule key="ground-2" symbol="2" label="Now bare ground" filter="attribute('cover_after') = 'bare' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'" scalemaxdenom="20000"/>
      <rule key="ground-3" symbol="3" label="Now grass or crops" filter="attribute('cover_after') = 'vegetation' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'" scalemaxdenom="20000"/>
      <rule key="ground-4" symbol="4" label="Now trees" filter="attribute('cover_after') = 'trees' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'" scalemaxdenom="20000"/>
      <rule key="ground-5" symbol="5" label="Now water" filter="attribute('cover_after') = 'water' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'" scalemaxdenom="20000"/>
      <rule key="ground-6" symbol="6" label="Now pools" filter="attribute('cover_after') = 'pool' AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'" scalemaxdenom="20000"/>
      <rule key="ground-7" symbol="7" label="Other ground" filter="coalesce(attribute('cover_after'), '') NOT IN ('building', 'paved', 'bare', 'vegetation', 'trees', 'water', 'pool') AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'" scalemaxdenom="20000"/>
      <rule key="ground-8" symbol="8" label="Accepted" filter="lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted'" scalemaxdenom="3600"/>
      <rule key="ground-9" symbol="9" label="Needs a visit" filter="lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'check'" scalemaxdenom="20000"/>
      <rule key="ground-10" symbol="10" label="Rejected" filter="lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'rejected'" scalemaxdenom="3600"/>
    </rules>
    <symbols>
      <symbol type="fill" name="0" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.7"/>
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
            <Option type="QString" name="color" value="181,23,158,35"/>
            <Option type="QString" name="outline_color" value="181,23,158,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="fillColor">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="set_color_part(@value, 'alpha', if(@map_scale &gt; 3600, 170, if(lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted', 70, 35)))"/>
                </Option>
                <Option type="Map" name="outlineWidth">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="if(@map_scale &gt; 3600, 0.15, 0.3)"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
      <symbol type="fill" name="1" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.7"/>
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
            <Option type="QString" name="color" value="158,158,158,35"/>
            <Option type="QString" name="outline_color" value="158,158,158,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="fillColor">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="set_color_part(@value, 'alpha', if(@map_scale &gt; 3600, 170, if(lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted', 70, 35)))"/>
                </Option>
                <Option type="Map" name="outlineWidth">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="if(@map_scale &gt; 3600, 0.15, 0.3)"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
      <symbol type="fill" name="2" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.7"/>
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
            <Option type="QString" name="color" value="230,159,0,35"/>
            <Option type="QString" name="outline_color" value="230,159,0,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="fillColor">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="set_color_part(@value, 'alpha', if(@map_scale &gt; 3600, 170, if(lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted', 70, 35)))"/>
                </Option>
                <Option type="Map" name="outlineWidth">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="if(@map_scale &gt; 3600, 0.15, 0.3)"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
      <symbol type="fill" name="3" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.7"/>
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
            <Option type="QString" name="color" value="212,240,122,35"/>
            <Option type="QString" name="outline_color" value="212,240,122,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="fillColor">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="set_color_part(@value, 'alpha', if(@map_scale &gt; 3600, 170, if(lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted', 70, 35)))"/>
                </Option>
                <Option type="Map" name="outlineWidth">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="if(@map_scale &gt; 3600, 0.15, 0.3)"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
      <symbol type="fill" name="4" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.7"/>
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
            <Option type="QString" name="color" value="42,157,92,35"/>
            <Option type="QString" name="outline_color" value="42,157,92,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="fillColor">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="set_color_part(@value, 'alpha', if(@map_scale &gt; 3600, 170, if(lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted', 70, 35)))"/>
                </Option>
                <Option type="Map" name="outlineWidth">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="if(@map_scale &gt; 3600, 0.15, 0.3)"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
      <symbol type="fill" name="5" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.7"/>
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
            <Option type="QString" name="color" value="31,95,224,35"/>
            <Option type="QString" name="outline_color" value="31,95,224,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="fillColor">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="set_color_part(@value, 'alpha', if(@map_scale &gt; 3600, 170, if(lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted', 70, 35)))"/>
                </Option>
                <Option type="Map" name="outlineWidth">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="if(@map_scale &gt; 3600, 0.15, 0.3)"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
      <symbol type="fill" name="6" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.7"/>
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
            <Option type="QString" name="color" value="77,225,255,35"/>
            <Option type="QString" name="outline_color" value="77,225,255,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="fillColor">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="set_color_part(@value, 'alpha', if(@map_scale &gt; 3600, 170, if(lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted', 70, 35)))"/>
                </Option>
                <Option type="Map" name="outlineWidth">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="if(@map_scale &gt; 3600, 0.15, 0.3)"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
      <symbol type="fill" name="7" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.7"/>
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
            <Option type="QString" name="color" value="245,239,224,35"/>
            <Option type="QString" name="outline_color" value="245,239,224,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
          <data_defined_properties>
            <Option type="Map">
              <Option type="Map" name="properties">
                <Option type="Map" name="fillColor">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="set_color_part(@value, 'alpha', if(@map_scale &gt; 3600, 170, if(lower(trim(coalesce(nullif(review, ''), outcome, ''))) = 'accepted', 70, 35)))"/>
                </Option>
                <Option type="Map" name="outlineWidth">
                  <Option type="bool" name="active" value="true"/>
                  <Option type="int" name="type" value="3"/>
                  <Option type="QString" name="expression" value="if(@map_scale &gt; 3600, 0.15, 0.3)"/>
                </Option>
              </Option>
            </Option>
          </data_defined_properties>
        </layer>
      </symbol>
      <symbol type="fill" name="8" alpha="1" clip_to_extent="0">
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
      <symbol type="fill" name="9" alpha="1" clip_to_extent="1">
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
      <symbol type="fill" name="10" alpha="1" clip_to_extent="1">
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
      <rendering drawLabels="0" obstacle="1" obstacleType="0" obstacleFactor="0.5" scaleVisibility="1" scaleMin="0" scaleMax="3600"/>
    </settings>
  </labeling>
  <mapTip enabled="1">&lt;b&gt;[% replace(coalesce(coalesce(attribute('cover_before'), '?') || ' to ' || attribute('cover_after'), 'Changed ground', ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %], [% format_number(area_m2, 0) %] m²&lt;/b&gt;&lt;br&gt;[% replace(coalesce(caption, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %]</mapTip>
</qgis>
